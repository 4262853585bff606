"""The ReLU networks of Theorem 1, written down block by block."""
