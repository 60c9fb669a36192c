"""The part of a bundle that people read."""

import hashlib
import json
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

FORMAT_VERSION = 2
GALLERY = "the gallery"
"""The `dataset` of a source that was read from a gallery."""
METHOD_NAME = r"^[a-z][a-z0-9_]{0,31}$"  # It becomes part of a file's name.

_Positive = Annotated[FiniteFloat, Field(gt=0)]


class Source(BaseModel):
    """Data that a bundle learned from, directly or through what it builds on."""

    dataset: str
    used_for: str = Field(examples=["network", "metrics and fusion"])
    people: int
    crops: int
    terms: str = Field(description="The conditions that come with the data, where they are known.")
    record: str | None = Field(
        default=None, description="The name under which a gallery lists the sightings."
    )


class MetricEntry(BaseModel):
    feature: str
    weight: float
    bandwidth: float


class EmbedderInput(BaseModel):
    """What a user's network takes: each channel as (pixel / 255 * white - mean) / std."""

    height: int = Field(ge=8, le=1024)
    width: int = Field(ge=8, le=1024)
    channels: Literal["rgb", "bgr"]
    white: _Positive
    mean: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    std: tuple[_Positive, _Positive, _Positive]
    output: str | None = Field(description="Which of its outputs to use, if it has several.")

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        largest = max(*self.mean, *self.std)
        if largest > self.white or 0 < max(self.mean) < self.white / 100:
            raise ValueError(f"mean and std do not suit pixels from 0 to white = {self.white:g}")
        return self


class MethodEntry(BaseModel):
    metrics: list[MetricEntry]
    parameters: dict[str, float] = Field(description="What cross-validation chose.")
    embedder: EmbedderInput | None = Field(None, description="Set for a user's own network.")


class CalibrationEntry(BaseModel):
    """Earlier releases judged by this. It is read only because it is part of their bundles' ids."""

    cameras: list[str]
    stranger_pairs: int


class Accuracy(BaseModel):
    """Out-of-fold rank-1 in percent. It falls as the gallery grows past `gallery_people`."""

    rank1: dict[str, float]
    probes: int
    gallery_people: int


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    id: str = Field(description="A digest of all that decides a vector, ranking or verdict.")
    cameras: list[str] = Field(description="Those with parameters of their own.")
    methods: dict[Annotated[str, Field(pattern=METHOD_NAME)], MethodEntry]
    sources: list[Source]
    accuracy: Accuracy
    calibration: CalibrationEntry | None = None
    checksums: dict[str, str] = Field(description="SHA-256 of each other file.")
    first_checksums: dict[str, str] | None = Field(
        default=None, description="Those behind its id, if fingerprints have since been taken out."
    )

    @property
    def embedders(self) -> dict[str, EmbedderInput]:
        """The methods that are users' own networks."""
        return {name: entry.embedder for name, entry in self.methods.items() if entry.embedder}

    @property
    def unrecorded(self) -> list[Source]:
        """The galleries whose crops' fingerprints an earlier release kept in the bundle itself."""
        return [one for one in self.sources if one.dataset == GALLERY and not one.record]

    def digest(self) -> str:
        """What `id` must be."""
        metrics = [
            [name, [[m.feature, m.weight, m.bandwidth] for m in entry.metrics]]
            for name, entry in self.methods.items()
        ]
        stated = [*self.embedders.values(), self.calibration]
        checksums = self.first_checksums or self.checksums
        parts = [self.cameras, metrics, checksums, *(p.model_dump() for p in stated if p)]
        decisive = json.dumps(parts, sort_keys=True)
        return hashlib.sha256(decisive.encode()).hexdigest()[:16]
