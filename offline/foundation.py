"""What a training run builds on: a bundle, or only a network from `resight train-network`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from models.arrays import Ints
from models.bundle import STARTER, Bundle
from models.bundle_files import NETWORK, checksum
from models.describer import Describer
from models.errors import BundleError
from models.features.network import Network
from models.manifest import Source

RECORD = "network.json"


class NetworkRecord(BaseModel):
    """Stored beside a trained network."""

    source: Source
    checksum: str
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
        onnx = (network_folder / NETWORK).read_bytes()
    except (OSError, ValueError) as error:
        raise BundleError(f"{network_folder} holds no finished network: {error}") from None
    if checksum(onnx) != record.checksum:
        raise BundleError(f"{network_folder / NETWORK} is damaged: it does not match its checksum")
    describer = Describer(Network(onnx))
    return Foundation(describer, np.array(record.fingerprints), [record.source], None)
