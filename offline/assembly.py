"""A bundle's parts, made into its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from models.bundle import Bundle
from models.bundle_arrays import Learned, pack
from models.bundle_files import ARRAYS, own_file, seal, write_files
from models.describer import Describer
from models.manifest import Accuracy, Manifest, MethodEntry, MetricEntry, Source
from models.prior import PRIOR, Prior


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    """Exactly as it will be when saved and loaded again."""
    files: dict[str, bytes]

    def save(self, folder: Path) -> None:
        write_files(folder, self.bundle.manifest, self.files)


def draft_manifest(cameras: list[str], sources: list[Source], accuracy: Accuracy) -> Manifest:
    return Manifest(
        id="", cameras=cameras, methods={}, sources=sources, accuracy=accuracy, checksums={}
    )


def assemble(
    draft: Manifest,
    describer: Describer,
    learned: Learned,
    parameters: Mapping[str, dict[str, float]],
    prior: Prior | None = None,
) -> Trained:
    """Fill in the draft's methods, checksums and id. `parameters` are by method."""
    files = {ARRAYS: pack(learned), **describer.files}
    files |= {own_file(name): own.onnx for name, own in describer.embedders.items()}
    files |= {PRIOR: prior.to_bytes()} if prior else {}
    methods = {
        name: MethodEntry(
            metrics=[MetricEntry.model_validate(m, from_attributes=True) for m in method.metrics],
            parameters=parameters.get(name, {}),
            embedder=own.stated if (own := describer.embedders.get(name)) else None,
        )
        for name, method in learned.methods.items()
    }
    manifest = draft.model_copy(
        update={"methods": methods, "calibration": None, "first_checksums": None}
    )
    seal(manifest, files)
    return Trained(Bundle.of(manifest, describer, files), files)
