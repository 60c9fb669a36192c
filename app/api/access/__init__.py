"""Who may ask what, and how much at once. Every check comes before a body is read."""
