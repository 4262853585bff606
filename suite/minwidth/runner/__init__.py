"""Jobs, their keys, where they run and their stored rows: for runs, scores and studies alike."""
