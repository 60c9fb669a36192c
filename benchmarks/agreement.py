"""How often a search's first match is that of ranking everything, on each store."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from app.api.service import open_service
from app.gallery.moving import move
from app.gallery.probe import Crops, Query, Unit
from app.gallery.search import search
from app.settings import Settings
from app.store.selection import Selection
from benchmarks.measuring import show
from benchmarks.photographs import Photographs
from models.crops import decode
from models.fusion import DEFAULT_FUSION
from tests.harness.calls import jpeg
from tests.harness.postgres import MISSING, Postgres, programs
from tests.harness.synthetic import CAMERAS, Exhaustive, SyntheticGallery, grey

_REGULARS = 0.4  # Among 8,000 sightings, each of four crops has 800 near-copies.


def measure_agreement(settings: Settings, photographs: Photographs, size: int, count: int) -> None:
    """Put the same searches to a gallery with near-copies and a night camera, in both stores."""
    SyntheticGallery(settings, photographs.crops[:512], _REGULARS).grow(size)
    queries = list(_queries(photographs, size, count))
    print(f"\n{count:,} searches among {size:,} sightings, with near-copies, night and filters")
    with open_service(settings) as service:
        whole = Exhaustive(service.gallery)
        exact = [whole.rankings(query) for query in queries]
    _show("SQLite", settings, queries, exact)
    if not programs():
        print(MISSING)
        return
    with Postgres(fsync="off", shared_buffers="1GB", maintenance_work_mem="1GB") as postgres:
        replica = settings.model_copy(update={"database": postgres.create()})
        move(settings.database_file, replica, lambda *_: None)
        _show("PostgreSQL", replica, queries, exact)


def _queries(photographs: Photographs, size: int, count: int) -> Iterator[Query]:
    """Half are for the much-copied crops, a third are filtered, and a fifth are at night."""
    rng, half = np.random.default_rng(0), datetime.fromtimestamp(size // 2, UTC)
    filters = [Selection()] * 4 + [Selection(CAMERAS[1::3]), Selection(since=half)]
    for number in range(count):
        crop = photographs.crops[rng.integers(4 if rng.random() < 0.5 else len(photographs.crops))]
        top, left = rng.integers(5, size=2)
        crop, night = decode(jpeg(crop[top:, left:])), number % 5 == 0
        probe = Crops([grey(crop) if night else crop], [CAMERAS[-1 if night else number % 19]])
        plain = Query(probe, Selection(), (), DEFAULT_FUSION, Unit.SIGHTING, 10, False, 0.05)
        yield replace(plain, within=filters[number % len(filters)])


def _show(
    store: str, settings: Settings, queries: list[Query], exact: list[dict[str, dict[int, float]]]
) -> None:
    with open_service(settings) as service:
        answers = [search(service.gallery, query) for query in queries]
    firsts: dict[str, list[bool]] = {name: [] for name in exact[0]}
    for answer, rankings in zip(answers, exact, strict=True):
        best = {name: matches[0] for name, matches in answer.methods.items()}
        for name, match in (best | {"fused": answer.fused.matches[0]}).items():
            firsts[name].append(match.sighting.id == next(iter(rankings[name])))
    for name, same in firsts.items():
        target = "at least 99.5%" if name == "fused" else ""
        show(
            f"{store}, {name}: the same first match",
            100 * float(np.mean(same)),
            "%",
            100,
            "all",
            target,
        )
