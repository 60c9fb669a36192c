import models  # noqa: F401  # Turns off the libraries' telemetry before they load.
