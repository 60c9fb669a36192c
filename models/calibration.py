"""What a distance means at one site, learned from people that the metrics had not seen."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Bools, Floats

LOG_SHARES = np.linspace(np.log(1e-12), 0, 61)
"""The shares of strangers at which a calibration is tabulated."""


@dataclass(frozen=True)
class Calibration:
    """For the learned fusion before adaptation, whose distances no gallery can change.

    Row r of each array is for the methods whose bits are set in r.
    """

    strangers: Floats
    """(2**M, 2, shares) the distance within which each share falls: across cameras, then in one."""
    evidence: Floats
    """(2**M, shares) the log-likelihood ratio of the same person to a stranger, at each share."""

    def log_shares(self, row: int, distances: Floats, same_camera: Bools) -> Floats:
        """How few of all strangers would be this close."""
        across, within = (np.interp(distances, each, LOG_SHARES) for each in self.strangers[row])
        return np.where(same_camera, np.maximum(across, within), across)

    def log_ratios(self, row: int, log_shares: Floats) -> Floats:
        return np.asarray(np.interp(log_shares, LOG_SHARES, self.evidence[row]))
