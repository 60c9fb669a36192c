"""What an API key can be allowed to do."""

from enum import StrEnum


class Scope(StrEnum):
    """`admin` includes the others."""

    ENROL = "enrol"
    SEARCH = "search"
    ADMIN = "admin"
