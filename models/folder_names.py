"""Folder names that tools and people use for other things than a person or a camera."""

import re

PERSON_CLASS = re.compile(r"persons?|people|pedestrians?|humans?", re.IGNORECASE)
NOBODY = re.compile(
    r"_?(unknowns?|unsorted|unlabell?ed|strangers?|distractors?|others?|misc)|-1", re.IGNORECASE
)
"""Where a person's name would stand, over crops that have none."""
SPLIT = r"((bounding_box|images?)_)?(train|test|val|valid|validation|query|gallery)|gt_bbox"

_NEITHER = (
    rf"{PERSON_CLASS.pattern}|{SPLIT}"
    r"|(19|20)\d\d([-_. ]?[01]\d[-_. ]?[0-3]\d.*|[-_.][01]\d)|\d\d[-_.]\d\d[-_.]20\d\d"
    r"|(image|img|pic|picture|photo|crop|frame|snapshot|screenshot|thumb|thumbnail|preview|clip"
    r"|mask|label|original|export|output|result|run|exp|predict|track|tracklet|batch|backup|face"
    r"|recording|new folder|untitled folder)s?[-_ (]*\d*\)?|dcim|1\d\d[a-z_]{5}|data|te?mp|cache"
)
NO_CAMERA = re.compile(_NEITHER, re.IGNORECASE)
NO_PERSON = re.compile(  # Also a detector's other classes, and cameras.
    rf"{_NEITHER}|car|truck|bus|bicycle|motorcycle|vehicle|dog|cat|backpack|handbag"
    r"|(cam|camera|ch|channel)[-_ ]?(\d+|(?<=[-_ ])\w+)",
    re.IGNORECASE,
)
