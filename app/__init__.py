"""The service: an HTTP interface to a gallery of sightings."""
