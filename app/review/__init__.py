"""Review: which pairs of tracks to show an operator, and what follows from their answers."""
