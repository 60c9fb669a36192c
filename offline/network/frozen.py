"""The transformer as its makers published it, trained on no re-identification data."""

import numpy as np

from models.describer import Describer
from models.manifest import Source
from models.methods import vit
from offline.foundation import Foundation
from offline.network.export import export_int8
from offline.network.transformer import REPOSITORY, SIZE, Stripes, Transformer

TERMS = "Weights by Meta AI, under the Apache License 2.0; converted to 8-bit ONNX, not trained."


def frozen_foundation() -> Foundation:
    """Download the weights, unless they are in the Hugging Face cache, and export them."""
    network = export_int8(Stripes(Transformer(pretrained=True)), SIZE)
    source = Source(dataset=REPOSITORY, used_for="network", people=0, crops=0, terms=TERMS)
    return Foundation(Describer.open({vit.FILE: network}), np.empty(0, np.int64), [source], None)
