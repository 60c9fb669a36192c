"""What goes wrong between a source and the server, and how to quote it safely."""

from collections.abc import Sequence

from models.errors import ResightError


class SourceError(ResightError):
    """Input that cannot be read, or an option that does not fit it."""


class UnavailableError(ResightError):
    """A server that cannot take requests as things stand. The same one may work later."""


class FailedError(UnavailableError):
    """A request on which Resight failed. Others may work, and so may this one once it is mended."""


class RefusedError(ResightError):
    """A request that Resight refused for what it holds, and would refuse again."""

    def __init__(self, detail: str, status: int, keys: Sequence[str]) -> None:
        super().__init__(detail)
        self.status, self.keys = status, keys


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey or could not encode."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
