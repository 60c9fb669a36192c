"""The gallery: SQLite holds the truth, and FAISS a cache of its vectors."""
