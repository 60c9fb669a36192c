import numpy as np
import pytest
import scipy.stats
from sklearn.linear_model import Ridge

from models.site.looks import Pairs
from models.site.strangers import Evidence, Strangers, Trial, beta, expected, upper_spread
from tests.models.site import simulated

PRIOR = simulated.PRIOR.strangers


def across_cameras(scores):
    scores = np.asarray(scores, float)
    return Pairs(scores, np.zeros(scores.shape), np.zeros((*scores.shape, 5)))


def test_the_means_are_a_ridge_regression_towards_the_prior():
    rng = np.random.default_rng(0)
    terms = rng.random((2, 300, 7)) < [1, 0.5, 0.2, 0.1, 0.1, 0.02, 0]
    scores = terms @ rng.uniform(0, 0.2, 7) + rng.normal(0, 0.1, (2, 300))
    trials = [
        Trial(
            Pairs(y.reshape(10, 30), x[:, 1].reshape(10, 30), x[:, 2:].reshape(10, 30, 5)), people
        )
        for x, y, people in zip(terms * 1.0, scores, (5, 40), strict=True)
    ]
    left = scores - [x @ expected(PRIOR, t.people) for x, t in zip(terms, trials, strict=True)]
    scales = np.sqrt(np.sqrt(terms.sum((0, 1))).clip(1))  # Pairs count as the root of their number.
    ridge = Ridge(PRIOR.mean_people, fit_intercept=False).fit(
        np.vstack(terms) / scales, left.ravel()
    )

    evidence = Evidence.of(PRIOR, trials)
    assert evidence.people == pytest.approx(600**0.5)
    assert evidence.shifts == pytest.approx(ridge.coef_ / scales)


@pytest.mark.parametrize(("people", "low", "high"), [(1, 0, 0.3), (3, 0.45, 0.55), (300, 0.98, 1)])
def test_the_sites_mean_takes_over_as_it_meets_people(people, low, high):
    usual = expected(PRIOR, 50)[0]
    trial = Trial(across_cameras(np.full((people, people), usual + 0.2)), 50)
    assert low < (Strangers.learn(PRIOR, 50, [trial]).means[0] - usual) / 0.2 < high


def test_the_upper_spread_is_a_normals_deviation_and_ignores_the_lower_tail():
    values = scipy.stats.norm(0, 0.3).ppf(np.linspace(0, 1, 100_001)[1:-1])
    assert upper_spread(values) == pytest.approx(0.3, rel=0.01)
    assert upper_spread(np.where(values < 0, 5 * values, values)) == upper_spread(values)
    assert upper_spread(np.where(values > 0, 2 * values, values)) == pytest.approx(0.6, rel=0.01)


def test_the_spread_is_the_strangers_though_a_few_pairs_are_one_person():
    scores = np.random.default_rng(0).normal(0, PRIOR.spread, (100, 100))
    clean = Evidence.of(PRIOR, [Trial(across_cameras(scores), 100)]).spread
    scores[0, :20] = 0.95
    assert clean == pytest.approx(PRIOR.spread, rel=0.03)
    assert Evidence.of(PRIOR, [Trial(across_cameras(scores), 100)]).spread < 1.2 * clean


@pytest.mark.parametrize(("deviation", "lowest"), [(0.05, -0.5), (0.12, -0.25), (0.25, -0.45)])
def test_the_tail_is_a_beta_distribution_with_the_stated_moments(deviation, lowest):
    near_one, near_lowest = beta(deviation, lowest)
    plain = scipy.stats.beta(near_lowest, near_one, lowest, 1 - lowest)
    assert (plain.mean(), plain.std()) == pytest.approx((0, deviation))

    strangers, scores = Strangers((0,) * 7, 1, deviation, lowest), np.linspace(-0.6, 0.9, 77)
    assert strangers.log_shares(across_cameras(scores)) == pytest.approx(
        plain.logsf(scores), rel=0.01, abs=0.01
    )
    step = (plain.isf(np.exp(-7)) - plain.isf(np.exp(-3))) / 4
    assert strangers.scale == pytest.approx(step, rel=0.01)


def test_usual_strangers_are_at_0_and_a_copy_at_1_in_any_crops():
    strangers = Strangers((0.1, 0.2, 0.3, 0, 0, 0, 0), 1.5, 0.1, -0.3)
    cameras, flaws = np.array([0, 1, 1.0]), np.outer([0, 0, 1], [1, 0, 0, 0, 0])
    for scores, normalised in (([0.1, 0.3, 0.6], 0), ([1, 1, 1], 1)):
        pairs = Pairs(np.array(scores), cameras, flaws)
        assert strangers.normalised(pairs) == pytest.approx(normalised, abs=1e-6)
    half_way = strangers.normalised(Pairs(np.array([0.55, 0.65, 0.8]), cameras, flaws))
    assert half_way == pytest.approx(1 - 0.5 ** (1 / np.array([1, 1.5, 1.5])))


def test_crops_that_all_look_the_same_leave_a_scale():
    strangers = Strangers((1.0, *(0,) * 6), 1, 0.1, -0.3)
    assert strangers.normalised(across_cameras([0.9, 1])) == pytest.approx([0, 1])


def test_a_near_copy_is_no_chance_however_few_the_people():
    assert Strangers.learn(PRIOR, 0).log_shares(across_cameras([0.99])) < -12
