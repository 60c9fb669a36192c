"""What may be asked of the service, and by whom. The limits are set well above real use."""

from datetime import timedelta
from enum import StrEnum


class Scope(StrEnum):
    """What an API key can be allowed to do. `admin` includes the others."""

    ENROL = "enrol"
    SEARCH = "search"
    ADMIN = "admin"


MAX_IMAGES = 512
MAX_PROBE_CROPS = 32
MAX_LIMIT = 1000
MAX_REVIEW_PAIRS = 100
MAX_REPORT_TRACKS = 500
MAX_NAME_LENGTH = 200
MAX_KEY_LENGTH = 1000
MAX_FORM_FIELDS = 15 * MAX_IMAGES
MAX_FIELD_BYTES = 4 * MAX_KEY_LENGTH
MAX_TEXT_BYTES = 2**20  # Once parsed, JSON takes many times its length.
MAX_RETENTION_DAYS = 36_500
MAX_DAYS_AHEAD = 366
MAX_OFFSET = 10**9  # Seconds into a recording.
MAX_HOURS_TO_END = 24  # From an image to either end of its track.
MAX_UNWRITTEN_EVENTS = 50_000
MAX_WATCHES, MAX_WATCH_DAYS, ENDED_WATCH_DAYS = 500, 31, 30
MAX_WATCHED = 4  # Pictures of one watch, or latest tracks of its person.
MAX_STREAMS = 256
ABSENCE = timedelta(minutes=5)
"""To a watch, someone who has been out of a camera's view for this long has left it."""

BODIES_IN_MEMORY = 2
"""Together, the bodies in progress may be this many times as long as the longest allowed."""
SMALL_BODY_BYTES = 2**20
"""A body up to this long is taken even when the others have used up that room."""
STALL_SECONDS, SLOWEST_BYTES_PER_SECOND = 20, 4096
"""A body is given up once it has fallen this many seconds behind that rate."""
RUNNING_PER_LANE = 8
"""Four lanes leave some of AnyIO's 40 threads free for checking keys and readiness."""
