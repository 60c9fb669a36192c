"""Measurements behind the figures in the docs. Run each with `python -m benchmarks.NAME`."""
