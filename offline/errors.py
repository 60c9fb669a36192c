"""Errors in what the user asked to train on or to test."""

from models.errors import ResightError


class DatasetError(ResightError):
    """Data that cannot be read, trained on or tested on."""


class TrainingError(ResightError):
    """A training run that cannot start or resume as asked."""
