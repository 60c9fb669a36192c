"""Clients of a running server, which feed it from files, recordings and Frigate."""
