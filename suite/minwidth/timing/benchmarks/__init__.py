"""asv benchmarks: one task, for every plugin.

asv runs these files against each commit that it times, so they use the public API alone.
"""

TARGET, TOLERANCE = "franke", 1e-2
