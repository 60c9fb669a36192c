"""The database that holds everything. What is particular to SQLite stays in this package."""
