"""The Feature Fusion Network (Wu et al., WACV 2016) with Mirror-KMFA (Chen et al., IJCAI 2015)."""

import numpy as np

from models.crops import Batch
from models.embedding import Features
from models.features.canvas import HEIGHT, WIDTH
from models.features.elf16 import elf16
from models.methods.base import BuiltIn, Networks

FILE = "network.onnx"
NETWORK_GAIN = 220.0  # Gives the network about as much of the chi-square distance as ELF16 has.


class Ffn(BuiltIn):
    name, file = "ffn", FILE

    @staticmethod
    def describe(crops: Batch, networks: Networks) -> Features:
        """Return the network's feature, and the kernel's input: its square beside ELF16."""
        elf = np.array([elf16(crop) for crop in crops.at(HEIGHT, WIDTH)])
        deep = networks[FILE](crops.at(*networks[FILE].size), elf=elf)
        return {"network": deep, "histograms": np.hstack([elf, NETWORK_GAIN * deep * deep])}
