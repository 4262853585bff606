"""Theorem 2 on a trained model: each of its ReLUs becomes the chain of another activation."""
