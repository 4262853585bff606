"""Rewriting a trained model with another activation, as a chain (Theorem 2) or as a sum."""
