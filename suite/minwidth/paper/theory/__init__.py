"""The paper's other results: lower bounds, Theorem 3, unbounded domains and known widths."""
