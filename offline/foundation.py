"""What a training run builds on: a bundle, or only a network from `resight train-network`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from models.arrays import Ints
from models.bundle import STARTER, Bundle
from models.bundle_files import checksum
from models.describer import FILES, Describer
from models.errors import BundleError
from models.manifest import Source
from models.methods import ffn

RECORD = "network.json"


class NetworkRecord(BaseModel):
    """Stored beside a trained network."""

    source: Source
    checksum: str
    """Of the Feature Fusion Network."""
    others: dict[str, str] = {}
    """The checksum of each further file."""
    fingerprints: list[int]


@dataclass(frozen=True)
class Foundation:
    describer: Describer
    network_seen: Ints
    sources: list[Source]
    bundle: Bundle | None


def load_foundation(network_folder: Path | None, bundle: Bundle | None = None) -> Foundation:
    """Build on the given network alone, or on the given bundle, or else on the starter bundle."""
    if network_folder is None:
        base = bundle or Bundle.load(STARTER)
        return Foundation(base.describer, base.seen["network"], base.manifest.sources, base)
    if bundle:
        raise BundleError("a bundle has its own network; build on one or the other")
    try:
        record = NetworkRecord.model_validate_json((network_folder / RECORD).read_bytes())
        checksums = {ffn.FILE: record.checksum, **record.others}
        files = {name: (network_folder / name).read_bytes() for name in FILES if name in checksums}
    except (OSError, ValueError) as error:
        raise BundleError(f"{network_folder} holds no finished network: {error}") from None
    for name, data in files.items():
        if checksum(data) != checksums[name]:
            raise BundleError(f"{network_folder / name} is damaged: it does not match its checksum")
    describer = Describer.open(files)
    return Foundation(describer, np.array(record.fingerprints), [record.source], None)
