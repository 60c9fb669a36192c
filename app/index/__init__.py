"""Where a search gets its nearest candidates."""
