"""The store of replicas: PostgreSQL, with an index by pgvector. It needs an extra."""
