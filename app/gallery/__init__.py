"""What can be done with the gallery. The database holds the truth; the rest is derived."""
