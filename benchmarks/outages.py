"""Load two replicas, kill one, crash their database, and check that nothing was lost."""

import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import typer

from benchmarks.crashes import report
from tests.harness.postgres import Postgres
from tests.harness.server import Server
from tests.harness.traffic import Traffic

_PATIENCE_SECONDS = 120


def outages(
    folder: Path, postgres: Postgres, traffic: Traffic, rounds: int, bundle: Path | None
) -> Iterator[list[str]]:
    """Yield the faults that are found after each round. One replica lives through them all."""
    moments, url = random.Random(rounds), postgres.create()

    def let_some_through(kind: str) -> None:
        wanted, deadline = traffic.answered[kind] + 4, time.monotonic() + _PATIENCE_SECONDS
        while traffic.answered[kind] < wanted:
            if time.monotonic() > deadline:
                raise RuntimeError(f"there are no more {kind}:\n{survivor.log.read_text()}")
            time.sleep(0.02)
        time.sleep(moments.uniform(0, 0.5))

    with Server(folder / "survivor", database=url, bundle=bundle) as survivor:
        for _ in range(rounds):
            with (
                Server(folder / "doomed", database=url) as doomed,
                traffic.running(doomed, may_die=True),
                traffic.running(survivor, may_be_busy=True),
            ):
                let_some_through("deletions")
                doomed.kill()
                let_some_through("enrolments")
                postgres.crash()
                let_some_through("refusals")
                ready_meanwhile = survivor.client.get("/readyz").status_code != 503
                postgres.start()
                let_some_through("enrolments")
            yield traffic.faults(survivor) + ["it was ready with no database"] * ready_meanwhile


def main(rounds: int = 20, bundle: Path | None = None) -> None:
    """Do both under concurrent enrolment, search and deletion. Fails at the first fault."""
    traffic = Traffic()
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        report(outages(Path(folder), postgres, traffic, rounds, bundle), traffic)


if __name__ == "__main__":
    typer.run(main)
