"""`make bench`: Resight's speed, size and accuracy beside its peer and its targets."""

import os
import subprocess
import tempfile
import time
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from app.settings import Settings
from benchmarks.agreement import measure_agreement
from benchmarks.measuring import median, milliseconds, serve, show_limit
from benchmarks.peer import Peer
from benchmarks.photographs import Photographs
from benchmarks.scale import Scale
from benchmarks.shortlist import measure_accuracy
from benchmarks.throughput import measure_enrolment
from benchmarks.watching import measure_watching
from models.parallel import cores
from tests.harness.server import RESIGHT, ROOT, resight


class Part(StrEnum):
    """What can be run on its own."""

    START = auto()
    ENROL = auto()
    WATCH = auto()
    SCALE = auto()
    AGREEMENT = auto()
    ACCURACY = auto()
    TRAIN = auto()


def main(
    dataset: Annotated[Path, typer.Option(help="Real crops. The targets are for Market-1501.")],
    peer: Annotated[Path, typer.Option(help="OSNet x1.0 as ONNX, with any batch size.")],
    part: Annotated[list[Part] | None, typer.Option(help="Repeats.", show_default="all")] = None,
    sizes: Annotated[str, typer.Option(help="Galleries to search.")] = "1000,10000,100000,1000000",
    crops: Annotated[int, typer.Option(help="Real crops to enrol, and to build from.")] = 1024,
    searches: Annotated[int, typer.Option(help="Searches behind each time.")] = 100,
    probes: Annotated[int, typer.Option(help="Searches behind each accuracy.")] = 400,
    light: Annotated[bool, typer.Option("--light", help="The four fast methods.")] = False,
    bundle: Annotated[Path | None, typer.Option(show_default="the starter")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw time and memory in this file.")] = None,
) -> None:
    """Print each figure, its ratio to what it is compared with, and that ratio's target."""
    parts, photographs = part or list(Part), Photographs(dataset, crops)
    print(f"{cores()} cores")
    with tempfile.TemporaryDirectory(prefix="resight-bench-") as folder:

        def settings(name: str) -> Settings:
            return Settings.model_construct(data=Path(folder, name), bundle=bundle, light=light)

        if Part.START in parts:
            _measure_start(settings("empty"))
        if Part.ENROL in parts:
            with serve(settings("enrol")) as server:
                measure_enrolment(server, photographs, Peer(peer), crops, 4 if light else 0.75)
        if Part.WATCH in parts:
            measure_watching(settings("watch"), photographs.files)
        if Part.AGREEMENT in parts:
            measure_agreement(settings("agreement"), photographs, 8000, probes)
        if Part.ACCURACY in parts:
            measure_accuracy(settings("accuracy"), dataset, probes)
        if Part.TRAIN in parts:
            _measure_training(dataset, Path(folder, "bundle"))
        if Part.SCALE in parts:
            scale = Scale(settings("scale"), photographs, Peer(peer), searches)
            for size in sorted(map(int, sizes.split(","))):
                scale.measure(size)
            if plot:
                scale.plot(plot)


def _measure_start(settings: Settings) -> None:
    times = milliseconds(lambda _: resight("--help").check_returncode(), range(7))
    show_limit("resight --help", median(times) / 1000, "s", 0.4)
    with serve(settings.model_copy(update={"data": settings.data.with_name("compiling")})):
        pass
    with serve(settings) as server:
        show_limit("Ready after start, empty", server.seconds_to_ready, "s", 5)
        show_limit("Memory, empty", server.megabytes(), "MB", 500)


def _measure_training(dataset: Path, out: Path) -> None:
    start = time.perf_counter()
    command = [*RESIGHT, "train", str(dataset.resolve()), "--out", str(out)]
    training = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(training.pid, 0)  # Only this gives one child's peak memory.
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    print()
    show_limit("resight train", (time.perf_counter() - start) / 60, "min", 10)
    show_limit("resight train, peak memory", usage.ru_maxrss * 1024 / 1e9, "GB", 6)


if __name__ == "__main__":
    typer.run(main)
