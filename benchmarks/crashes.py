"""Kill a loaded server at random moments, and check after each that nothing was lost."""

import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import typer

from tests.harness.server import Server
from tests.harness.traffic import Traffic


def crash(data: Path, traffic: Traffic, rounds: int, bundle: Path | None) -> Iterator[list[str]]:
    """Yield the faults that are found after each kill."""
    moments = random.Random(rounds)
    for round in range(rounds + 1):
        with Server(data, bundle=bundle) as server:
            if round:
                yield traffic.faults(server)
            if round < rounds:
                with traffic.running(server, may_die=True):
                    time.sleep(moments.uniform(0.2, 1.5))
                    server.kill()


def report(rounds: Iterator[list[str]], traffic: Traffic) -> None:
    """Print each round's faults, and exit at the first that has any."""
    for round, faults in enumerate(rounds, 1):
        print(f"Round {round}: {'; '.join(faults) or 'sound'}", flush=True)
        if faults:
            raise typer.Exit(1)
    print(f"No fault. Answered: {dict(traffic.answered)}")


def main(rounds: int = 200, bundle: Path | None = None) -> None:
    """Send SIGKILL under concurrent enrolment, search and deletion. Fails at the first fault."""
    traffic = Traffic()
    with tempfile.TemporaryDirectory() as folder:
        report(crash(Path(folder, "data"), traffic, rounds, bundle), traffic)


if __name__ == "__main__":
    typer.run(main)
