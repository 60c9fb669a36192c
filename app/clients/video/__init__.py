"""Recordings and streams, reduced to the few best crops of each track."""
