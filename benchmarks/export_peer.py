"""Write OSNet x1.0 as ONNX, with random weights, which cost what trained ones do.

Usage: export_peer FOLDER FILE, where FOLDER holds the `torchreid` package.
"""

import runpy
import sys
from pathlib import Path

import torch

if __name__ == "__main__":
    # The network's file needs only torch, where importing the package needs a dozen more.
    source = next(Path(sys.argv[1]).rglob("osnet.py"))
    network = runpy.run_path(str(source))["osnet_x1_0"](pretrained=False).eval()
    example, shapes = (torch.zeros(2, 3, 256, 128),), ({0: "batch"},)
    torch.onnx.export(network, example, sys.argv[2], dynamic_shapes=shapes, external_data=False)
