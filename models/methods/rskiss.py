"""An ensemble of four block histograms, each with an RS-KISS metric (Yang et al., 2018)."""

from collections.abc import Sequence

import numpy as np

from models.crops import Crop
from models.embedding import Features
from models.features.blocks import block_histograms
from models.features.network import Network
from models.methods.base import BuiltIn


class Rskiss(BuiltIn):
    name = "rskiss"

    @staticmethod
    def describe(crops: Sequence[Crop], network: Network) -> Features:
        described = [block_histograms(crop) for crop in crops]
        return {name: np.sqrt([one[name] for one in described]) for name in described[0]}
