import numpy as np
import pytest
import scipy.linalg

from offline.learners.cvpdl import fit_dictionaries
from offline.learners.linear import widest_axes
from offline.learners.rskiss import regularise
from offline.learners.subspace import DAMPING, discriminants, scatter


def pairs():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(40), 2)
    points = rng.normal(size=(40, 6))[people] + 0.3 * rng.normal(size=(80, 6))
    return points, (people[:, None] == people) & ~np.eye(80, dtype=bool), people[:, None] != people


def test_scatter_is_the_mean_outer_product_of_differences():
    points, same, _ = pairs()
    plain = [np.outer(points[i] - points[j], points[i] - points[j]) for i, j in np.argwhere(same)]
    np.testing.assert_allclose(scatter(points, same), np.mean(plain, 0), atol=1e-10)


def test_discriminants_embed_the_damped_xqda_distance():
    points, same, different = pairs()
    within, between = scatter(points, same), scatter(points, different)
    (basis,) = discriminants(within, between, [0.1])
    ridged = within + 0.1 * np.trace(within) / 6 * np.eye(6)
    ratios, v = scipy.linalg.eig(between, ridged)
    v = v[:, ratios.real > 1].real
    kernel = np.linalg.inv(v.T @ ridged @ v) - np.linalg.inv(v.T @ between @ v)
    excess = ratios.real[ratios.real > 1] - 1
    kernel /= 1 - DAMPING + DAMPING * excess / excess.mean()
    np.testing.assert_allclose(basis @ basis.T, v @ kernel @ v.T, atol=1e-8)


def test_rskiss_levels_and_shrinks_the_spectrum():
    values = np.linalg.eigvalsh(regularise(np.diag([1.0, 3, 4, 8]), 0.5))
    np.testing.assert_allclose(values, [3, 3, 4, 6], atol=1e-6)


def test_coupled_dictionaries_bring_a_pairs_codes_together():
    points = pairs()[0]
    views = np.stack([points[::2].T, np.roll(points[1::2].T, 1, 0) * 0.5 + points[1::2].T]) / 6
    atoms, encoders = fit_dictionaries(views)
    codes = encoders @ views
    assert np.linalg.norm(atoms, axis=1).max() <= 1 + 1e-9
    assert np.corrcoef(codes.reshape(2, -1))[0, 1] > np.corrcoef(views.reshape(2, -1))[0, 1]


def test_the_widest_axes_are_principal_axes_after_a_damped_whitening():
    rng = np.random.default_rng(0)
    within, between = (x.T @ x for x in rng.normal(size=(2, 20, 6)))
    (basis,) = widest_axes(within, between, [2.0], 3)
    whitening = np.linalg.inv(np.linalg.cholesky(within + np.trace(within) / 3 * np.eye(6))).T
    plain = whitening @ np.linalg.eigh(whitening.T @ between @ whitening)[1][:, :-4:-1]
    assert abs(basis) == pytest.approx(abs(plain) / abs(plain).max(), abs=1e-5)
