"""Horizontal stripes of a fine-tuned DINOv2-small (Oquab et al., TMLR 2024)."""

import numpy as np

from models.crops import Batch
from models.embedding import Features
from models.methods.base import BuiltIn, Networks

FILE = "vit.onnx"


class Vit(BuiltIn):
    name, file, light = "vit", FILE, False

    @staticmethod
    def describe(crops: Batch, networks: Networks) -> Features:
        # The 8-bit scales follow the input, so in a batch a crop's vector would depend on the rest.
        images = crops.at(*networks[FILE].size)
        return {"stripes": np.vstack([networks[FILE](image[None]) for image in images])}
