"""Sites simulated from labelled people: to fit a prior on, and to measure who is who."""
