"""Inference: crops in, distances and rankings out. Knows nothing of HTTP, SQL or training."""

import os

# These libraries report to their makers unless told otherwise, and some read the switch only as
# they load. So it is set here, and the other packages import this one before anything else.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_XET_TELEMETRY_ENABLED="0",
    DO_NOT_TRACK="1",
)
