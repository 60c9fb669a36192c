"""What the network is trained to do: name each person, and keep their crops together."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class IdentityLoss(nn.Module):
    """Label-smoothed softmax on every head, and a triplet loss on the two whole-body heads."""

    def __init__(self, widths: list[int], people: int) -> None:
        super().__init__()
        self.classifiers = nn.ModuleList(nn.Linear(width, people, bias=False) for width in widths)
        for weight in self.parameters():
            nn.init.normal_(weight, std=0.01)

    def forward(self, heads: list[Tensor], people: Tensor) -> Tensor:
        fused, body, *parts = (
            functional.cross_entropy(classifier(head), people, label_smoothing=0.1)
            for classifier, head in zip(self.classifiers, heads, strict=True)
        )
        softmax = (fused + body) / 2 + torch.stack(parts).mean()
        return softmax + (batch_hard(heads[0], people) + batch_hard(heads[1], people)) / 2


def batch_hard(features: Tensor, people: Tensor, sharpness: float = 12) -> Tensor:
    """Soft-margin loss on each crop's least similar match and most similar non-match."""
    directions = functional.normalize(features)
    cosines = directions @ directions.T
    same = people[:, None] == people
    positive = cosines.masked_fill(~same, 1).amin(1)
    negative = cosines.masked_fill(same, -1).amax(1)
    return functional.softplus(sharpness * (negative - positive)).mean()
