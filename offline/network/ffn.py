"""The Feature Fusion Network (Wu et al., WACV 2016) on a MobileNetV3 backbone."""

from typing import Any, Self

import numpy as np
import timm
import torch
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import Tensor, nn
from torch.nn.functional import normalize

from models.features import elf16
from models.features.canvas import centre_weights
from offline.network.transformer import DEVIATION, MEAN, STRIPES, row_shares

BACKBONE = "mobilenetv3_large_100.ra_in1k"
SIZE, PARTS = (128, 64), 4
TAUGHT = 192  # Values that imitate each of the transformer's stripes.
_FROZEN_STAGES = 2
_BELOW = 112 + 160  # The channels of the two stages below the last.
_CHANNELS, _PART, _CNN_BUFFER, _ELF_BUFFER, _FUSED = 960, 128, 384, 96, 384
_MIDDLE_STAGES, _STRIPES, _HEAD_WEIGHT, _TAUGHT_WEIGHT = (2, 3, 4), 8, 0.35, 1.0


def _dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs))


class _Excite(SqueezeExcite):
    """timm's squeeze-and-excite on pixels in rows, whose gradient costs a CPU far less."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:  # ONNX Runtime keeps its blocked layout through this pooling.
            squeezed = self.conv_reduce(nn.functional.adaptive_avg_pool2d(x, 1)).relu()
            return x * self.gate(self.conv_expand(squeezed))  # type: ignore[no-any-return]
        pixels = x.permute(0, 2, 3, 1)
        mean = pixels.sum((1, 2)) / (x.shape[2] * x.shape[3])
        gate = self.gate(_pointwise(self.conv_expand, _pointwise(self.conv_reduce, mean).relu()))
        return (pixels * gate[:, None, None]).permute(0, 3, 1, 2)  # type: ignore[no-any-return]


def _pointwise(layer: nn.Conv2d, x: Tensor) -> Tensor:
    return nn.functional.linear(x, layer.weight.flatten(1), layer.bias)


def mix_styles(maps: Tensor) -> Tensor:
    """Give half the crops some of another's channel means and spreads (Zhou et al., ICLR 2021)."""
    mean = maps.mean((2, 3), keepdim=True)
    centred = maps - mean
    spread = (centred.square().mean((2, 3), keepdim=True) + 1e-6).sqrt()
    share = torch.distributions.Beta(0.1, 0.1).sample(torch.Size([len(maps), 1, 1, 1]))
    share = (share * (torch.rand_like(share) < 0.5)).to(maps.device)
    other = torch.randperm(len(maps))
    return centred * (spread.lerp(spread[other], share) / spread) + mean.lerp(mean[other], share)


class FusionNetwork(nn.Module):
    """A convolutional branch and an ELF16 branch, each through a buffer layer, then fused."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, *, pretrained: bool, taught: bool) -> None:
        super().__init__()
        backbone: Any = timm.create_model(BACKBONE, pretrained=pretrained)
        backbone.blocks[5][0].conv_dw.stride = (1, 1)  # Keeps an 8x4 map of a 128x64 crop.
        self.register_buffer("mean", torch.tensor(MEAN).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(DEVIATION).view(1, 3, 1, 1))
        self.stem = nn.Sequential(backbone.conv_stem, backbone.bn1)
        self.stages = nn.ModuleList(backbone.blocks)
        # The first stages' filters and the 5x5 ones have the costliest gradients on a CPU.
        self.stem.requires_grad_(False)
        self.stages[:_FROZEN_STAGES].requires_grad_(False)
        for layer in self.stages.modules():
            if isinstance(layer, nn.Conv2d) and layer.kernel_size == (5, 5):
                layer.requires_grad_(False)
            elif isinstance(layer, SqueezeExcite):
                layer.__class__ = _Excite
        self.neck = nn.BatchNorm1d(_CHANNELS)
        self.parts = nn.ModuleList(_dense(_CHANNELS, _PART) for _ in range(PARTS))
        self.cnn_buffer = _dense(_CHANNELS + PARTS * _PART, _CNN_BUFFER)
        self.elf_buffer = _dense(elf16.SIZE, _ELF_BUFFER)
        self.fusion = _dense(_CNN_BUFFER + _ELF_BUFFER, _FUSED)
        self.imitation = nn.Linear(_CHANNELS + _BELOW, TAUGHT) if taught else None
        self.widths = [_FUSED, _CHANNELS, *[_PART] * PARTS]

    def train(self, mode: bool = True) -> Self:
        """The frozen stages keep their statistics too."""
        super().train(mode)
        self.stem.eval()
        self.stages[:_FROZEN_STAGES].eval()
        return self

    def maps(self, images: Tensor, *, mixed: bool = False) -> list[Tensor]:
        """Return each stage's output for (n, 128, 64, 3) uint8 images."""
        x = self.stem((images.permute(0, 3, 1, 2).float() - self.mean) / self.deviation)
        outputs = []
        for depth, stage in enumerate(self.stages):
            x = stage(mix_styles(x) if mixed and depth == _FROZEN_STAGES else x)
            outputs.append(x)
        if x.requires_grad:  # In any other layout, every earlier gradient takes a slow path.
            x.register_hook(lambda grad: grad.contiguous(memory_format=torch.channels_last))
        return outputs

    def heads(self, top: Tensor, elf: Tensor) -> list[Tensor]:
        """Return the fused feature, the whole body's and each part's, all before their ReLU.

        `elf` may hold the first crops' features only; the others then do without.
        """
        pixels = top.permute(0, 2, 3, 1).reshape(-1, PARTS, 32 // PARTS, _CHANNELS)
        stripes = ((pixels * pixels).mean(2) + 1e-4).sqrt()
        body = self.neck(stripes.mean(1))
        parts = [layer(part) for layer, part in zip(self.parts, stripes.unbind(1), strict=True)]
        cnn = self.cnn_buffer(torch.cat([body, *parts], 1)).relu()
        crafted = self.elf_buffer(nn.functional.dropout(elf.sqrt(), 0.3, self.training)).relu()
        if self.training:
            crafted = nn.functional.pad(crafted, (0, 0, 0, len(cnn) - len(crafted)))
        return [self.fusion(torch.cat([cnn, crafted], 1)), body, *parts]

    def imitate(self, maps: list[Tensor]) -> Tensor:
        """Return a guess at the transformer's stripes, from those of the last three stages."""
        assert self.imitation
        weights = np.kron(row_shares(8, STRIPES), centre_weights(4, 0.3) / 2).astype(np.float32)
        pixels = torch.cat([x.permute(0, 2, 3, 1).flatten(1, 2) for x in maps[-3:]], 2)
        return self.imitation(torch.from_numpy(weights).to(pixels) @ pixels).flatten(1)  # type: ignore[no-any-return]


class Served(nn.Module):
    """The heads' outputs, beside stripes of the middle stages, which suit new cameras better."""

    def __init__(self, network: FusionNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, elf: Tensor) -> Tensor:
        maps = self.network.maps(images)
        fused, body, *parts = self.network.heads(maps[-1], elf)
        heads = [_HEAD_WEIGHT * normalize(_by_sign(x)) for x in (fused, body, torch.cat(parts, 1))]
        if self.network.imitation:
            heads.append(_TAUGHT_WEIGHT * normalize(self.network.imitate(maps)))
        stripes = [normalize(_stripes(maps[depth]).sqrt()) for depth in _MIDDLE_STAGES]
        return torch.cat(heads + stripes, 1)


def _by_sign(x: Tensor) -> Tensor:
    """Keep negative values as further positive ones: the chi-square kernel takes no others."""
    return torch.cat([x, -x], 1).relu()


def _stripes(x: Tensor) -> Tensor:
    """Pool by a matrix product, which ONNX Runtime runs several times faster than a sum."""
    channels, height, width = map(int, x.shape[1:])
    weights = np.tile(centre_weights(width, 0.25), height // _STRIPES)
    pooling = torch.from_numpy(np.kron(np.eye(_STRIPES, dtype=np.float32), weights[:, None]))
    pixels = x.reshape(-1, height * width)
    pooled = [
        (half.relu() @ pooling).reshape(-1, channels * _STRIPES) for half in (pixels, -pixels)
    ]
    return torch.cat(pooled, 1)
