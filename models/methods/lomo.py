"""LOMO with XQDA (Liao et al., CVPR 2015)."""

import numpy as np

from models.crops import Batch
from models.embedding import Features
from models.features.canvas import HEIGHT, WIDTH
from models.features.lomo import lomo
from models.methods.base import BuiltIn, Networks


class Lomo(BuiltIn):
    name = "lomo"

    @staticmethod
    def describe(crops: Batch, networks: Networks) -> Features:
        return {"lomo": np.sqrt([lomo(crop) for crop in crops.at(HEIGHT, WIDTH)])}
