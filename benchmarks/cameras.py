"""How much longer a server takes to learn the same tracks when many cameras share them."""

import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.measuring import show
from offline.datasets import load_dataset
from tests.harness import calls
from tests.harness.server import Server

FEW, PASSES = 9, 3
_BEGAN, _WALK_SECONDS = 1.7e9, 40


def main(
    dataset: Annotated[Path, typer.Option(help="Real crops, such as Market-1501.")],
    cameras: int = 500,
    people: Annotated[int, typer.Option(help=f"Each passes {PASSES} cameras in a row.")] = 1100,
    hours: Annotated[float, typer.Option(help="In one hour, any two tracks could be a walk.")] = 1,
    light: Annotated[bool, typer.Option("--light", help="The four fast methods.")] = False,
) -> None:
    """Print the time and memory with many cameras, beside those with few."""
    paths = defaultdict(list)
    for sample in load_dataset(dataset).samples:
        paths[sample.person].append(sample.path)
    chosen = [own[:: len(own) // PASSES][:PASSES] for own in paths.values() if len(own) >= PASSES]
    files = [[path.read_bytes() for path in own] for own in chosen[:people]]
    few, many = (_measure(files, count, hours, light) for count in (FEW, cameras))
    print(f"{PASSES * len(files):,} tracks over {cameras:,} cameras")
    against = f"{FEW} cameras"
    show("Ready after start, with each camera summarised", many[0], "s", few[0], against)
    show("Learning, linking and a first verdict", many[1], "s", few[1], against, "at most 2x")
    show("The server's memory", many[2], "MB", few[2], against)


def _measure(files: list[list[bytes]], cameras: int, hours: float, light: bool) -> list[float]:
    rng = np.random.default_rng(0)
    walks = rng.normal(_WALK_SECONDS, 4, (len(files), PASSES)).cumsum(1)
    times = _BEGAN + rng.uniform(0, hours * 3600, (len(files), 1)) + walks
    places = (cameras * rng.random((len(files), 1)) + np.arange(PASSES)).astype(int) % cameras
    with tempfile.TemporaryDirectory(prefix="resight-cameras-") as folder:
        with (server := Server(Path(folder, "data"), light=light)):
            for (person, step), at in np.ndenumerate(times):
                camera, file = f"camera-{places[person, step]}", files[person][step]
                calls.enrol(server.client, camera, [file], captured_at=at)
            calls.learn(server.client)
        with server:
            calls.settle(server.client)
            start = time.perf_counter()
            calls.learn(server.client)
            calls.search(server.client, files[0][:1], camera="camera-0", captured_at=_BEGAN)
            return [server.seconds_to_ready, time.perf_counter() - start, server.megabytes()]


if __name__ == "__main__":
    typer.run(main)
