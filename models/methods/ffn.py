"""The Feature Fusion Network (Wu et al., WACV 2016) with Mirror-KMFA (Chen et al., IJCAI 2015)."""

import numpy as np

from models.crops import Batch
from models.embedding import Features
from models.features.canvas import HEIGHT, WIDTH
from models.features.elf16 import elf16
from models.features.network import INPUT_HEIGHT, INPUT_WIDTH, Network
from models.methods.base import BuiltIn

NETWORK_GAIN = 220.0  # Gives the network about as much of the chi-square distance as ELF16 has.


class Ffn(BuiltIn):
    name = "ffn"

    @staticmethod
    def describe(crops: Batch, network: Network) -> Features:
        """Return the network's feature, and the kernel's input: its square beside ELF16."""
        elf = np.stack([elf16(crop) for crop in crops.at(HEIGHT, WIDTH)])
        deep = network(crops.at(INPUT_HEIGHT, INPUT_WIDTH), elf)
        return {"network": deep, "histograms": np.hstack([elf, NETWORK_GAIN * deep * deep])}
