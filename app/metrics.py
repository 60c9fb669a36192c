"""What Prometheus is told. No label holds a name that a caller chose."""

from contextlib import AbstractContextManager

from prometheus_client import Gauge, Histogram

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_STAGES = Histogram("resight_stage_seconds", "Time in each stage.", ["stage"], buckets=_SECONDS)

REQUESTS = Histogram(
    "resight_request_seconds", "Time to answer.", ["route", "status"], buckets=_SECONDS
)
SIGHTINGS = Gauge("resight_sightings", "Sightings in the database.")
INDEXED = Gauge("resight_indexed_sightings", "Sightings in the index.")
CAMERAS = Gauge("resight_cameras", "Cameras that have sightings.")


def stage(name: str) -> AbstractContextManager[object]:
    """Time a block."""
    return _STAGES.labels(name).time()
