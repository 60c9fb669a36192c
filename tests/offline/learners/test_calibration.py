import numpy as np
import pytest
from scipy.stats import norm

from models.calibration import LOG_SHARES
from offline.learners.calibration import log_ratio, tail


def test_the_tail_is_counted_where_it_can_be_and_errs_safely_beyond():
    distances = np.random.default_rng(0).normal(10, 1, 20_000)
    true, stated = norm.cdf(tail(distances, len(distances)), 10), np.exp(LOG_SHARES)
    counted, beyond = stated > 0.003, stated < 1e-5
    assert true[counted] == pytest.approx(stated[counted], rel=0.25)
    assert (true[beyond] < stated[beyond]).all()
    assert (np.diff(true) > 0).all()


def test_the_log_ratio_of_two_normal_curves_is_their_exact_line():
    rng = np.random.default_rng(0)
    intercept, slope = log_ratio(rng.normal(7, 1, 5000), rng.normal(10, 1, 100_000))
    for distance in (7, 8.5, 10):
        exact = norm.logpdf(distance, 7) - norm.logpdf(distance, 10)
        assert intercept + slope * distance == pytest.approx(exact, abs=0.2)
