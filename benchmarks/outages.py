"""Load two replicas, kill one, crash their database, and check that nothing was lost."""

import tempfile
from pathlib import Path

import typer

from tests.harness.disasters import outages, report
from tests.harness.postgres import Postgres
from tests.harness.traffic import Traffic


def main(rounds: int = 12, bundle: Path | None = None, light: bool = False) -> None:
    """Do both under concurrent enrolment, search and deletion. Fails at the first fault."""
    traffic = Traffic()
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        each = outages(Path(folder), postgres, traffic, rounds, bundle=bundle, light=light)
        raise typer.Exit(not report(each, traffic))


if __name__ == "__main__":
    typer.run(main)
