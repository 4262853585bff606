"""The benchmarks that asv runs, and `mw.bench`, which has it run them on a plugin."""
