"""LOMO with XQDA (Liao et al., CVPR 2015)."""

from collections.abc import Mapping

import numpy as np

from models.crops import Batch
from models.embedding import Features
from models.features.canvas import HEIGHT, WIDTH
from models.features.lomo import lomo
from models.features.network import Network
from models.methods.base import BuiltIn


class Lomo(BuiltIn):
    name = "lomo"

    @staticmethod
    def describe(crops: Batch, networks: Mapping[str, Network]) -> Features:
        return {"lomo": np.sqrt([lomo(crop) for crop in crops.at(HEIGHT, WIDTH)])}
