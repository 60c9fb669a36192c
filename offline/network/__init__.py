"""Training of the Feature Fusion Network. The only package that imports torch."""
