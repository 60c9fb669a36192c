"""An ensemble of four block histograms, each with an RS-KISS metric (Yang et al., 2018)."""

import numpy as np

from models.crops import Batch
from models.embedding import Features
from models.features.blocks import HEIGHT, WIDTH, block_histograms
from models.methods.base import BuiltIn, Networks


class Rskiss(BuiltIn):
    name = "rskiss"

    @staticmethod
    def describe(crops: Batch, networks: Networks) -> Features:
        described = [block_histograms(crop) for crop in crops.at(HEIGHT, WIDTH)]
        return {name: np.sqrt([one[name] for one in described]) for name in described[0]}
