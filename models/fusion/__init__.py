"""Rules that turn the methods' distances into one."""

from models.fusion import ranks, scores
from models.fusion.base import Fusion

FUSIONS: dict[str, Fusion] = {
    "learned": scores.learned,
    "stuart": ranks.stuart,
    "adaptive": scores.adaptive,
    "weighted": scores.weighted,
    "rra": ranks.rra,
    "mean": ranks.mean,
}
DEFAULT_FUSION = "learned"
