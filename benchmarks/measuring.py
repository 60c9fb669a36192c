"""Starting servers, taking times, and printing them beside what they are compared with."""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from app.settings import Settings
from models.arrays import Floats
from tests.harness.server import Server

_Item = TypeVar("_Item")


def serve(settings: Settings) -> Server:
    """A server with the settings' data folder and bundle."""
    return Server(settings.data, bundle=settings.bundle, light=settings.light)


def milliseconds(call: Callable[[_Item], object], items: Iterable[_Item]) -> Floats:
    """The wall time of each call."""
    times = []
    for item in items:
        start = time.perf_counter()
        call(item)
        times.append(1000 * (time.perf_counter() - start))
    return np.array(times)


def median(times: Floats) -> float:
    """The middle time."""
    return float(np.median(times))


def p95(times: Floats) -> float:
    """The 95th percentile."""
    return float(np.percentile(times, 95))


def show_limit(work: str, value: float, unit: str, limit: float) -> None:
    """Print one row for a figure that has a fixed limit."""
    show(work, value, unit, limit, "the limit", "at most 1x")


def show(work: str, value: float, unit: str, against: float, called: str, target: str = "") -> None:
    """Print one row: a figure, what it is compared with, their ratio, and the ratio's target."""
    ratio = f"{value / against:6.2f}x" if against else ""
    row = f"{work:58}{value:9.2f} {unit:8}{ratio} {f'{called} ({against:,.2f})':40}{target}"
    print(row.rstrip(), flush=True)
