"""Suites, running their cases, and storing the rows."""
