"""Measuring how often the right person ranks first, and reporting it."""
