"""How an activation stands in for ReLU with one neuron in each layer (Theorem 2).

The construction writes a ReLU network, and then replaces each ReLU by a chain of single neurons of
the activation. `emulations` holds the standard chains. `emulator` picks one for a function that
declares none, and measures how close to ReLU each level comes. `traits` tells which of the known
theorems apply to a function.
"""
