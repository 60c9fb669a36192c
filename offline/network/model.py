"""The Feature Fusion Network (Wu et al., WACV 2016) on a MobileNetV3 backbone."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from models.features import elf16

BACKBONE = "mobilenetv3_large_100.ra_in1k"
PARTS = 4
_MEAN, _DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_CHANNELS, _PART, _CNN_BUFFER, _ELF_BUFFER, _FUSED = 960, 128, 384, 96, 384


def _dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs))


class FusionNetwork(nn.Module):
    """A convolutional branch and an ELF16 branch, each through a buffer layer, then fused."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        backbone: Any = timm.create_model(BACKBONE, pretrained=pretrained)
        backbone.blocks[5][0].conv_dw.stride = (1, 1)  # Keeps an 8x4 map of a 128x64 crop.
        self.register_buffer("mean", torch.tensor(_MEAN).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(_DEVIATION).view(1, 3, 1, 1))
        self.stem = nn.Sequential(backbone.conv_stem, backbone.bn1)
        self.stages = nn.ModuleList(backbone.blocks)
        # Instance normalisation strips a camera's tint and contrast from the first two stages.
        self.styles = nn.ModuleList(nn.GroupNorm(width, width) for width in (16, 24))
        # The first stages' filters and the last's 5x5 ones have the costliest gradients on a CPU.
        costly = [block.conv_dw for block in backbone.blocks[5]]
        for layer in (self.stem, self.stages[:2], self.styles[0], *costly):
            layer.requires_grad_(False)
        self.neck = nn.BatchNorm1d(_CHANNELS)
        self.parts = nn.ModuleList(_dense(_CHANNELS, _PART) for _ in range(PARTS))
        self.cnn_buffer = _dense(_CHANNELS + PARTS * _PART, _CNN_BUFFER)
        self.elf_buffer = _dense(elf16.SIZE, _ELF_BUFFER)
        self.fusion = _dense(_CNN_BUFFER + _ELF_BUFFER, _FUSED)
        self.widths = [_FUSED, _CHANNELS, *[_PART] * PARTS]

    def maps(self, images: Tensor) -> list[Tensor]:
        """Return each stage's output for (n, 128, 64, 3) uint8 images."""
        x = self.stem((images.permute(0, 3, 1, 2).float() - self.mean) / self.deviation)
        outputs = []
        for depth, stage in enumerate(self.stages):
            x = stage(x)
            if depth < len(self.styles):
                x = self.styles[depth](x)
            outputs.append(x)
        return outputs

    def heads(self, top: Tensor, elf: Tensor) -> list[Tensor]:
        """Return the fused feature, the whole body's and each part's, all before their ReLU."""
        stripes = nn.functional.avg_pool2d(top, (8 // PARTS, 4)).flatten(2)
        body = self.neck(stripes.mean(2))
        parts = [layer(stripes[:, :, index]) for index, layer in enumerate(self.parts)]
        cnn = self.cnn_buffer(torch.cat([body, *parts], 1)).relu()
        crafted = self.elf_buffer(nn.functional.dropout(elf.sqrt(), 0.3, self.training)).relu()
        if self.training:  # Colours memorise people quickly; half the time, do without them.
            crafted = crafted * (torch.rand_like(crafted[:, :1]) < 0.5)
        return [self.fusion(torch.cat([cnn, crafted], 1)), body, *parts]

    def forward(self, images: Tensor, elf: Tensor) -> list[Tensor]:
        return self.heads(self.maps(images)[-1], elf)

    @torch.no_grad()
    def match_styles(self, images: Tensor) -> None:
        """Start each added normalisation at the scale that the pretrained layers expect."""

        def match(module: Any, inputs: tuple[Tensor, ...]) -> None:
            module.weight.copy_(inputs[0].std((2, 3)).mean(0))
            module.bias.copy_(inputs[0].mean((0, 2, 3)))

        hooks = [style.register_forward_pre_hook(match) for style in self.styles]
        self.eval().maps(images)
        for hook in hooks:
            hook.remove()
