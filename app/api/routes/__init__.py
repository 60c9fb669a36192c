"""The HTTP routes. Each translates a request into one call on the gallery or the search."""
