"""The service: an HTTP interface to a gallery of sightings."""

import models  # noqa: F401  # Turns off the libraries' telemetry before they load.
