"""Inference: crops in, distances and rankings out. Knows nothing of HTTP, SQL or training."""
