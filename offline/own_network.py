"""Add a user's own network to a bundle as one more method, with no labels."""

import re
from dataclasses import replace

import numpy as np

from models.arrays import Floats
from models.bundle import Bundle
from models.bundle_arrays import Learned
from models.describer import own_feature
from models.errors import BundleError
from models.features.embedder import Embedder
from models.fusion import DEFAULT_FUSION, FUSIONS
from models.fusion.base import FusionModel
from models.manifest import METHOD_NAME
from models.methods import METHODS, Method
from models.metric import Metric
from offline.assembly import Trained, assemble
from offline.corpus import Corpus
from offline.datasets.drawn import draw_person
from offline.evaluation.enrolment import distances_among, embed_rows
from offline.unlabelled import extended, fuse, with_method

MAX_NETWORKS = 3  # The fusion keeps weights for every subset of the methods.
MAX_OUTPUT, MAX_DIMENSIONS = 4096, 512


def add_network(
    base: Bundle,
    name: str,
    embedder: Embedder,
    weight: float = 0,
    site: Corpus | None = None,
) -> Trained:
    """Return the bundle with the method `name`.

    In the default fusion it has the say that it earns on a site's unlabelled crops, or else
    `weight` times that of the bundle's leading method.
    """
    if not re.fullmatch(METHOD_NAME, name):
        raise BundleError("a method's name is up to 32 small letters, digits and _, from a letter")
    if name in {*METHODS, *FUSIONS, *base.methods}:
        raise BundleError(f"{name!r} already names a method or a fusion; choose another name")
    if len(base.describer.embedders) >= MAX_NETWORKS:
        raise BundleError(f"a bundle holds at most {MAX_NETWORKS} networks of your own")
    one, other = embedder([draw_person(0), draw_person(1)])
    if np.allclose(one, other, atol=1e-5):
        raise BundleError("the network gives two people the same vector; check its normalisation")
    if len(one) > MAX_OUTPUT:
        raise BundleError(f"the network gives {len(one):,} values; the limit is {MAX_OUTPUT:,}")

    basis, views = _shortening(len(one)), len(base.manifest.cameras) + 1
    size = basis.shape[1]
    lead = int(base.fusion.says.argmax())
    metric = Metric(
        own_feature(name),
        basis,
        np.zeros((views, size), np.float32),
        np.tile(np.eye(size, dtype=np.float32), (views, 1, 1)),
        weight=list(base.methods.values())[lead].squared_length,
    )
    methods = base.methods | {name: Method([metric])}
    say = weight * base.fusion.weights[-1, lead]
    fusion = extended(base.fusion, base.fusion.only([lead]), say)
    describer = replace(base.describer, embedders={**base.describer.embedders, name: embedder})
    if site:
        joined = replace(base, describer=describer, methods=methods, fusion=fusion)
        fusion = _measured(base.fusion, joined, site)
    learned = Learned(methods, fusion, base.seen)
    draft = base.manifest.model_copy(deep=True)
    draft.accuracy.rank1.pop(DEFAULT_FUSION, None)
    parameters = {method: entry.parameters for method, entry in base.manifest.methods.items()}
    return assemble(draft, describer, learned, parameters, base.prior)


def _shortening(size: int) -> Floats:
    """Leave a short vector alone. Random orthogonal directions keep a long one's distances."""
    if size <= MAX_DIMENSIONS:
        return np.eye(size, dtype=np.float32)
    directions = np.random.default_rng(0).normal(size=(size, MAX_DIMENSIONS))
    return np.linalg.qr(directions)[0].astype(np.float32)


def _measured(fusion: FusionModel, joined: Bundle, site: Corpus) -> FusionModel:
    """Extend the fusion to the last of the joined bundle's methods."""
    rows = site.dataset.training
    stored = embed_rows(site, joined, rows, same_site=True)
    *others, own = distances_among(site, joined, rows, stored).values()
    cameras = site.dataset.cameras[rows]
    return with_method(fusion, fuse(fusion, others), own, cameras[:, None] != cameras)
