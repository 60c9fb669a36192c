"""Kill a loaded server at random moments, and check after each that nothing was lost."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import typer

from tests.harness.disasters import crash, report
from tests.harness.traffic import Traffic


def _run(rounds: int, bundle: Path | None, light: bool, seed: int) -> bool:
    traffic = Traffic(seed)
    with tempfile.TemporaryDirectory() as folder:
        kills = crash(Path(folder, "data"), traffic, rounds, bundle=bundle, light=light)
        return report(kills, traffic)


def main(
    rounds: int = 1000, galleries: int = 2, bundle: Path | None = None, light: bool = False
) -> None:
    """Send SIGKILL under enrolment, search and deletion. The galleries share the rounds."""
    with ProcessPoolExecutor(galleries) as pool:
        sound = pool.map(partial(_run, -(-rounds // galleries), bundle, light), range(galleries))
        raise typer.Exit(not all(sound))


if __name__ == "__main__":
    typer.run(main)
