"""The bridge that enrols Frigate's person events and publishes their matches."""
