"""The gallery: the database holds the truth, and the index a cache of its vectors."""
