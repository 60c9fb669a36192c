"""Errors whose message is meant for the user."""


class ResightError(Exception):
    """Something the user can put right. The message names the cause."""


class CropError(ResightError):
    """Bytes, or a box, that give no usable crop."""


class UnsupportedImageError(CropError):
    """A file in none of the accepted formats."""


class ImageTooLargeError(CropError):
    """An image with more pixels than the limit."""


class BundleError(ResightError):
    """A bundle or network that is missing, damaged or from a newer release."""


class ChoiceError(ResightError):
    """A method or fusion that the bundle does not have."""


class DetectorError(ResightError):
    """A person detector that is missing, damaged or of an unknown layout."""
