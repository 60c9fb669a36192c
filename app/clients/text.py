"""Showing text that someone else wrote."""


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey or could not encode."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
