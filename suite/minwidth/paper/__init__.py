"""The results of Kim, Min and Park: the construction, the theory around it, and its checks."""
