"""The embedded store: one SQLite file, and an index in memory."""
