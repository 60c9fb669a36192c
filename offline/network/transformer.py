"""DINOv2-small (Oquab et al., TMLR 2024), read as horizontal stripes of several blocks."""

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from models.arrays import Floats
from models.describer import Describer
from models.manifest import Source
from models.methods import vit
from offline.foundation import Foundation
from offline.network.export import export_int8

REPOSITORY = "facebook/dinov2-small"
TERMS = "Weights by Meta AI, under the Apache License 2.0; converted to 8-bit ONNX, not trained."
DEPTH, WIDTH, HEADS, PATCH = 12, 384, 6, 14
SIZE, STRIPES = (168, 84), 6
READ_BLOCKS = (4, 6, 8, 10, 12)
_GRID = 37  # The pretrained positions are those of a square this many patches wide.
MEAN, DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        tokens = int(x.shape[1])
        heads = self.qkv(self.norm1(x)).reshape(-1, tokens, 3 * HEADS, WIDTH // HEADS)
        attended = functional.scaled_dot_product_attention(*heads.transpose(1, 2).split(HEADS, 1))
        x = x + self.scale1 * self.out(attended.transpose(1, 2).reshape(-1, tokens, WIDTH))
        return x + self.scale2 * self.fc2(functional.gelu(self.fc1(self.norm2(x))))  # type: ignore[no-any-return]


class Transformer(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(MEAN).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(DEVIATION).view(1, 3, 1, 1))
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.positions = nn.Parameter(0.02 * torch.randn(1, WIDTH, _GRID, _GRID))
        self.blocks = nn.ModuleList(Block() for _ in range(DEPTH))
        if pretrained:
            self.load_state_dict(self.state_dict() | _pretrained())

    def positions_of(self, rows: int, columns: int) -> Tensor:
        return functional.interpolate(self.positions, (rows, columns), mode="bicubic")

    def forward(self, images: Tensor, positions: Tensor | None = None) -> list[Tensor]:
        """Return each block's (n, 1 + patches, 384) tokens for (n, h, w, 3) uint8 images."""
        grid = self.patches((images.permute(0, 3, 1, 2).float() - self.mean) / self.deviation)
        grid = grid + (self.positions_of(*grid.shape[2:]) if positions is None else positions)
        x = grid.flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1)
        outputs = []
        for block in self.blocks:
            x = block(x)
            outputs.append(x)
        return outputs


class Stripes(nn.Module):
    """What is served: the stripes of READ_BLOCKS, each block's of unit length."""

    positions: Tensor
    pooling: Tensor

    def __init__(self, network: Transformer, size: tuple[int, int] = SIZE) -> None:
        super().__init__()
        self.network, grid = network, (size[0] // PATCH, size[1] // PATCH)
        self.register_buffer("positions", network.positions_of(*grid).detach())
        self.register_buffer("pooling", pooling(*grid, STRIPES).to(self.positions))

    def forward(self, images: Tensor) -> Tensor:
        blocks = self.network(images, self.positions)
        read = [functional.layer_norm(blocks[number - 1], [WIDTH]) for number in READ_BLOCKS]
        return torch.cat([functional.normalize((self.pooling @ x).flatten(1)) for x in read], 1)


def row_shares(rows: int, stripes: int) -> Floats:
    """The (stripes, rows) share of each stripe that each row covers."""
    return np.asarray(np.eye(stripes).repeat(rows, 1).reshape(stripes, rows, stripes).sum(2) / rows)


def pooling(rows: int, columns: int, stripes: int) -> Tensor:
    """The (stripes, 1 + patches) weights that average tokens, less the outer columns' scenery."""
    weights = np.kron(row_shares(rows, stripes), np.pad(np.ones(columns - 2), 1))
    return torch.tensor(np.pad(weights / weights.sum(1, keepdims=True), ((0, 0), (1, 0)))).float()


def _pretrained() -> dict[str, Tensor]:
    given = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    positions = given["embeddings.position_embeddings"]
    state = {
        "token": given["embeddings.cls_token"] + positions[:, :1],
        "positions": positions[:, 1:].transpose(1, 2).reshape(1, WIDTH, _GRID, _GRID),
    }
    names = {
        "norm1": ["norm1"],
        "norm2": ["norm2"],
        "qkv": [f"attention.attention.{part}" for part in ("query", "key", "value")],
        "out": ["attention.output.dense"],
        "fc1": ["mlp.fc1"],
        "fc2": ["mlp.fc2"],
    }
    for kind in ("weight", "bias"):
        state[f"patches.{kind}"] = given[f"embeddings.patch_embeddings.projection.{kind}"]
        for depth in range(DEPTH):
            for ours, theirs in names.items():
                parts = [given[f"encoder.layer.{depth}.{name}.{kind}"] for name in theirs]
                state[f"blocks.{depth}.{ours}.{kind}"] = torch.cat(parts)
    for depth in range(DEPTH):
        for half in (1, 2):
            scale = given[f"encoder.layer.{depth}.layer_scale{half}.lambda1"]
            state[f"blocks.{depth}.scale{half}"] = scale
    return state


def frozen_foundation() -> Foundation:
    """The network as its makers published it, downloaded unless it is in the Hugging Face cache."""
    network = export_int8(Stripes(Transformer(pretrained=True)), SIZE)
    source = Source(dataset=REPOSITORY, used_for="network", people=0, crops=0, terms=TERMS)
    return Foundation(Describer.open({vit.FILE: network}), np.empty(0, np.int64), [source], None)
