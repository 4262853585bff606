"""Where to cut the domain and what to store, so that a blueprint is shallow."""
