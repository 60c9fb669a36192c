"""Search and enrolment beside another release's checkout, taking turns: release --help."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer

from benchmarks.measuring import median, milliseconds, show
from benchmarks.photographs import Photographs
from benchmarks.throughput import rate, workloads
from models.parallel import batches
from tests.harness import calls
from tests.harness.postgres import Postgres
from tests.harness.server import RESIGHT, ROOT, Server
from tests.harness.synthetic import CAMERAS

_SEARCHES, _TURN, _CROPS = 120, 20, 512
_WRITE = """
import sys
from pathlib import Path
from app.settings import Settings
from benchmarks.photographs import Photographs
from tests.harness.synthetic import SyntheticGallery

data, light, dataset, crops, size = sys.argv[1:]
settings, photographs = Settings(data=data, light=light), Photographs(Path(dataset), int(crops))
SyntheticGallery(settings, photographs.crops).grow(int(size))
"""


def main(
    checkout: Path,
    dataset: Annotated[Path, typer.Argument(help="Real crops, such as Market-1501's.")],
    size: int = 10_000,
    crops: Annotated[int, typer.Option(max=_CROPS, help="In each enrolment.")] = _CROPS,
    light: bool = False,
    postgres: Annotated[bool, typer.Option(help="Move both galleries to PostgreSQL.")] = False,
) -> None:
    """The other release writes a gallery, and this one upgrades a copy of it."""
    photographs = Photographs(dataset, _CROPS)
    with TemporaryDirectory() as folder:
        theirs, ours = Path(folder, "theirs"), Path(folder, "ours")
        given = map(str, (theirs, light, dataset.resolve(), _CROPS, size))
        subprocess.run([sys.executable, "-c", _WRITE, *given], cwd=checkout, check=True)
        shutil.copytree(theirs, ours)
        with _serving({theirs: checkout, ours: ROOT}, postgres) as servers:
            probes = photographs.at_many_sizes(_SEARCHES)
            for unit in ("sighting", "track", "person"):
                times: list[list[float]] = [[], []]
                for turn in batches(_SEARCHES, _TURN):
                    for server, own in zip(servers, times, strict=True):
                        own += milliseconds(partial(_search, server, unit), probes[turn]).tolist()
                before, now = (median(np.array(own)) for own in times)
                show(f"Search by {unit} among {size:,}, median", now, "ms", before, checkout.name)
            for kind, uploads in workloads(photographs, crops).items():
                rates = [[rate(one, CAMERAS[0], uploads) for one in servers] for _ in range(3)]
                before, now = np.median(rates, 0)
                show(f"Enrolment, {kind}", now, "crops/s", before, checkout.name)


@contextmanager
def _serving(checkouts: dict[Path, Path], postgres: bool) -> Iterator[list[Server]]:
    with ExitStack() as stack:
        database, servers = postgres and stack.enter_context(Postgres(shared_buffers="1GB")), []
        for data, root in checkouts.items():
            if url := database.create() if database else None:
                move = [*RESIGHT, "migrate", str(data), "--database", url]
                subprocess.run(move, cwd=root, check=True, capture_output=True)
            servers.append(server := stack.enter_context(Server(data, root=root, database=url)))
            calls.learn(server.client)
            calls.settle(server.client)
        yield servers


def _search(server: Server, unit: str, file: bytes) -> None:
    calls.search(server.client, [file], camera=CAMERAS[1], group_by=unit)


if __name__ == "__main__":
    typer.run(main)
