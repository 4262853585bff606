"""Pivoting and printing results."""
