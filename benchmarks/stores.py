"""PostgreSQL beside the embedded store: one gallery in both, and each search put to both."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import StrEnum
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import psutil
import typer

from app.settings import Settings
from benchmarks.measuring import median, p95, show
from benchmarks.photographs import Photographs
from benchmarks.shortlist import enrol_samples, scores
from benchmarks.throughput import BATCH
from models.parallel import batches
from offline.datasets import load_dataset, make_splits
from tests.harness import calls
from tests.harness.postgres import Postgres
from tests.harness.server import Server, resight
from tests.harness.synthetic import CAMERAS, SyntheticGallery

_MEMORY = {"shared_buffers": "2GB", "maintenance_work_mem": "1GB", "max_wal_size": "8GB"}
_PHOTOGRAPHS, _ENROLLED = 512, 128
_TOP = 10

Search = Callable[[Server], dict[int, float]]


class Part(StrEnum):
    ACCURACY = "accuracy"
    SCALE = "scale"


def measure_accuracy(data: Path, postgres: Postgres, folder: Path, probes: int | None) -> None:
    """Search a data set's gallery for its probes, or for a seeded sample of them."""
    dataset = load_dataset(folder)
    (split,) = make_splits(dataset, 1)
    gallery = split.gallery[np.argsort(dataset.cameras[split.gallery], kind="stable")]
    if not data.exists():
        with Server(data) as server:
            enrol_samples(server, [dataset.samples[row] for row in gallery])
    asked = np.random.default_rng(0).permutation(split.probes)[:probes]
    samples = [dataset.samples[row] for row in asked]
    with _in_both(data, postgres) as servers:
        searches = [partial(_search, one.path.read_bytes(), camera=one.camera) for one in samples]
        print(f"\n{len(asked):,} probes among {len(gallery):,} sightings of {dataset.name}")
        lists = _compare("Search", servers, searches)
    theirs, ours = (scores(dataset, asked, gallery, list(np.array(own) - 1))[0] for own in lists)
    show("Rank-1", ours, "%", theirs, "embedded", f"{ours - theirs:+.2f} points; within 0.5")


def measure_scale(data: Path, postgres: Postgres, folder: Path, size: int, count: int) -> None:
    """Time searches in a large gallery, and take the database's share of each kind of work."""
    photographs = Photographs(folder, _PHOTOGRAPHS)
    if not data.exists():
        SyntheticGallery(Settings(data=data), photographs.crops).grow(size)
    probes, since = photographs.at_many_sizes(count), size // 2
    windows: dict[str, dict[str, Any]] = {
        "Search": {},
        "Search that keeps 20%": {"cameras": CAMERAS[::5]},
        "Search that keeps 1%": {"cameras": CAMERAS[::5], "since": since, "until": size * 11 // 20},
    }
    with _in_both(data, postgres) as servers:
        print(f"\n{size:,} sightings over {len(CAMERAS)} cameras")
        replica = servers[1]
        for name, window in windows.items():
            searches = [partial(_search, file, camera=CAMERAS[1], **window) for file in probes]
            with _share(name, replica, postgres, count):
                _compare(name, servers, searches)
        for batch in (1, BATCH):
            with _share(f"Enrolment of {batch} at a time, for each", replica, postgres, _ENROLLED):
                for rows in batches(_ENROLLED, batch):
                    calls.enrol(replica.client, CAMERAS[0], photographs.files[:_ENROLLED][rows])
        [(stored,)] = postgres.execute("SELECT sum(pg_database_size(oid)) FROM pg_database")
        embedded = (data / "gallery.db").stat().st_size
        show(
            "Disk per sighting", int(stored) / size / 1000, "KB", embedded / size / 1000, "embedded"
        )
        show("Memory of a server", replica.megabytes(), "MB", servers[0].megabytes(), "embedded")


@contextmanager
def _in_both(data: Path, postgres: Postgres) -> Iterator[tuple[Server, Server]]:
    url, start = postgres.create(), _seconds(postgres.process)
    if (moved := resight("migrate", data, "--database", url)).returncode:
        raise RuntimeError(moved.stderr)
    postgres.execute("VACUUM", url)  # Or else autovacuum would run during the searches.
    postgres.execute("CHECKPOINT")
    print(f"\nMigrating took the database {_seconds(postgres.process) - start:.0f} s of CPU")
    with Server(data) as embedded, Server(data.with_name("replica"), database=url) as replica:
        yield embedded, replica
    postgres.drop(url)


def _search(file: bytes, server: Server, **fields: Any) -> dict[int, float]:
    return calls.matches(server.client, [file], limit=_TOP, **fields)


def _compare(
    name: str, servers: Sequence[Server], searches: Sequence[Search]
) -> list[list[list[int]]]:
    """The two take turns to go first, so that other work on the machine slows both alike."""
    lists: list[list[list[int]]] = [[], []]
    times, closest = np.empty((2, 2, len(searches)), np.float32)
    for number, search in enumerate(searches):
        for side in (number % 2, 1 - number % 2):
            start = time.perf_counter()
            found = search(servers[side])
            times[side, number] = 1000 * (time.perf_counter() - start)
            lists[side].append(list(found))
            closest[side, number] = min(found.values())
    show(f"{name}, median", median(times[1]), "ms", median(times[0]), "embedded", "at most 3x")
    show(f"{name}, 95th percentile", p95(times[1]), "ms", p95(times[0]), "embedded")
    theirs, ours = np.array(lists)
    show(f"{name}, same first match", 100 * (ours[:, 0] == theirs[:, 0]).mean(), "%", 100, "all")
    for side, store in enumerate(("embedded", "PostgreSQL")):
        closer = closest[side] < 0.999 * closest[1 - side]
        show(f"{name}, {store} found a closer one", 100 * closer.mean(), "%", 100, "all")
    common = (ours[:, :, None] == theirs[:, None]).any(2).mean()
    show(f"{name}, matches in common", 100 * common, "%", 100, "all")
    return lists


@contextmanager
def _share(work: str, replica: Server, postgres: Postgres, count: int) -> Iterator[None]:
    before = np.array([_seconds(replica.process), _seconds(postgres.process)])
    yield
    after = np.array([_seconds(replica.process), _seconds(postgres.process)])
    served, stored = 1000 * (after - before) / count
    show(f"{work}, CPU of the database", stored, "ms", served + stored, "with the replica's")


def _seconds(process: psutil.Process) -> float:
    """CPU time, with that of its children, whether living or ended."""
    while True:
        family = process, *process.children()
        with suppress(psutil.NoSuchProcess):  # One has just ended, and now counts as its parent's.
            return float(sum(sum(one.cpu_times()[:4]) for one in family))


def main(
    dataset: Annotated[Path, typer.Option(help="Market-1501, or another data set.")],
    part: Annotated[list[Part] | None, typer.Option(help="The default is all.")] = None,
    probes: Annotated[int | None, typer.Option(help="For accuracy. The default is all.")] = None,
    size: int = 100_000,
    searches: Annotated[int, typer.Option(max=_PHOTOGRAPHS)] = 100,
    keep: Annotated[
        Path | None, typer.Option(help="Keep the galleries here, for next time.")
    ] = None,
) -> None:
    """Compare a replica on PostgreSQL with the embedded store."""
    for one in part or Part:
        with TemporaryDirectory() as scratch, Postgres(**_MEMORY) as postgres:
            folder = (keep or Path(scratch)).resolve()
            folder.mkdir(parents=True, exist_ok=True)
            if one is Part.ACCURACY:
                measure_accuracy(folder / dataset.resolve().name, postgres, dataset, probes)
            else:
                measure_scale(folder / f"scale-{size}", postgres, dataset, size, searches)


if __name__ == "__main__":
    typer.run(main)
