"""A recording and its tracker's output, reduced to the few best crops of each track."""
