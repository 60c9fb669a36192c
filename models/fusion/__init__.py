"""Rules that turn the methods' distances into one."""

from models.fusion import adaptive, ranks, sums
from models.fusion.base import Fusion

FUSIONS: dict[str, Fusion] = {
    "learned": sums.learned,
    "stuart": ranks.stuart,
    "adaptive": adaptive.adaptive,
    "weighted": sums.weighted,
    "rra": ranks.rra,
    "mean": ranks.mean,
}
DEFAULT_FUSION = "learned"
