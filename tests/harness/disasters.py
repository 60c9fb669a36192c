"""Kills and outages under load, each followed by a check that nothing was lost."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

from tests.harness.postgres import Postgres
from tests.harness.server import Forker, Server
from tests.harness.traffic import Traffic

_PATIENCE_SECONDS = 120


def crash(data: Path, traffic: Traffic, rounds: int, **settings: object) -> Iterator[list[str]]:
    """Yield the faults that are found after each kill."""
    moments = random.Random(rounds)
    with Forker(**settings) as forker:
        for round in range(rounds + 1):
            with Server(data, forker, **settings) as server:
                if round:
                    yield traffic.faults(server)
                if round < rounds:
                    with traffic.running(server, may_die=True):
                        _await(traffic, "enrolments", 1, server)
                        time.sleep(moments.uniform(0, 0.3))
                        server.kill()


def outages(
    folder: Path, postgres: Postgres, traffic: Traffic, rounds: int, **settings: object
) -> Iterator[list[str]]:
    """Yield the faults that are found after each round. One replica lives through them all."""
    moments, url = random.Random(rounds), postgres.create()

    def let_some_through(kind: str) -> None:
        _await(traffic, kind, 4, survivor)
        time.sleep(moments.uniform(0, 0.5))

    with (
        Forker(**settings) as forker,
        Server(folder / "survivor", forker, database=url, **settings) as survivor,
    ):
        for _ in range(rounds):
            with (
                Server(folder / "doomed", forker, database=url) as doomed,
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


def _await(traffic: Traffic, kind: str, count: int, server: Server) -> None:
    wanted, deadline = traffic.answered[kind] + count, time.monotonic() + _PATIENCE_SECONDS
    while traffic.answered[kind] < wanted:
        if time.monotonic() > deadline:
            raise RuntimeError(f"there are no more {kind}:\n{server.log.read_text()}")
        time.sleep(0.01)


def report(rounds: Iterator[list[str]], traffic: Traffic) -> bool:
    """Print the progress, up to the first round that has a fault. Say whether all were sound."""
    number = 0
    for number, faults in enumerate(rounds, 1):
        if faults or number % 25 == 0:
            print(f"Round {number}: {'; '.join(faults) or 'sound'}", flush=True)
        if faults:
            return False
    print(f"No fault in {number} rounds. Answered: {dict(traffic.answered)}", flush=True)
    return True
