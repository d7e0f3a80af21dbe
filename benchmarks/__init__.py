"""Benchmarks of duelsampler and its peers. Run them with `make bench`."""
