"""Theorems 1 and 2: plan a ReLU blueprint, and put an emulation in place of each ReLU."""
