"""The database that holds everything: an SQLite file, or PostgreSQL."""
