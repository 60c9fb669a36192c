"""What linking and 100 watches together take from the rate of enrolment."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import cast
from unittest.mock import patch

import httpx
import numpy as np
from fastapi.testclient import TestClient

from app.api.main import create_app
from app.jobs import linking
from app.jobs.watching import Watching
from app.settings import Settings
from benchmarks.measuring import show
from benchmarks.throughput import BATCH, CLIENTS
from models.parallel import batches
from tests.harness import calls

WATCHES = 100


def measure_watching(settings: Settings, files: Sequence[bytes]) -> None:
    """Enrol the files with those two held back and running, in turn. Each crop is a track.

    No setting turns linking off, so this server shares the benchmark's process.
    """
    held, link, watch = False, linking.stage, Watching.step
    costs: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
    with (
        patch.object(linking, "stage", lambda draft: 0 if held else link(draft)),
        patch.object(Watching, "step", lambda job: 0 if held else watch(job)),
        TestClient(app := create_app(settings)) as own,
    ):
        client = cast(httpx.Client, own)
        _enrol(client, files)
        for sighting in np.linspace(1, len(files), WATCHES, dtype=int).tolist():
            client.post("/v1/watches", data={"sighting": sighting}).raise_for_status()
        for running in (False, True, True, False):  # This order cancels the gallery's growth.
            app.state.service.jobs.settle()
            held = not running
            costs[running].append(_enrol(client, files))
            held = False
    (rate, cpu), (bare_rate, bare_cpu) = (np.mean(costs[one], 0) for one in (True, False))
    work = f"Enrolment with linking and {WATCHES} watches"
    show(work, rate, "crops/s", bare_rate, "with neither", "at least 0.8x")
    show(f"{work}, CPU time", cpu, "ms/crop", bare_cpu, "with neither")


def _enrol(client: httpx.Client, files: Sequence[bytes]) -> tuple[float, float]:
    """Return the crops in a second, and the milliseconds of CPU time for each."""

    def send(rows: slice) -> None:
        camera = f"camera-{rows.start // BATCH % 4}"
        calls.enrol(client, camera, files[rows], captured_at=int(time.time()))

    start, cpu = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(send, batches(len(files), BATCH)))
    spent = time.process_time() - cpu
    return len(files) / (time.perf_counter() - start), 1000 * spent / len(files)
