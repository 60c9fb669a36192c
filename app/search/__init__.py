"""From a probe to ranked sightings."""
