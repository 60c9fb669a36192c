"""The part of a bundle that people read."""

import hashlib
import json

from pydantic import BaseModel, Field

FORMAT_VERSION = 1


class Source(BaseModel):
    """Data that a bundle learned from, directly or through what it builds on."""

    dataset: str
    used_for: str = Field(examples=["network", "metrics and fusion"])
    people: int
    crops: int
    terms: str = Field(description="The conditions that come with the data, where they are known.")


class MetricEntry(BaseModel):
    feature: str
    weight: float
    bandwidth: float


class MethodEntry(BaseModel):
    metrics: list[MetricEntry]
    parameters: dict[str, float] = Field(description="What cross-validation chose.")


class Accuracy(BaseModel):
    """Out-of-fold rank-1 in percent. It falls as the gallery grows past `gallery_people`."""

    rank1: dict[str, float]
    probes: int
    gallery_people: int


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    id: str = Field(description="A digest of all that decides a vector or a ranking.")
    cameras: list[str] = Field(description="Those with parameters of their own.")
    methods: dict[str, MethodEntry]
    sources: list[Source]
    accuracy: Accuracy
    checksums: dict[str, str] = Field(description="SHA-256 of each other file.")

    def digest(self) -> str:
        """What `id` must be."""
        metrics = [
            [name, [[m.feature, m.weight, m.bandwidth] for m in entry.metrics]]
            for name, entry in self.methods.items()
        ]
        decisive = json.dumps([self.cameras, metrics, self.checksums], sort_keys=True)
        return hashlib.sha256(decisive.encode()).hexdigest()[:16]
