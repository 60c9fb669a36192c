"""Work that goes on between requests."""
