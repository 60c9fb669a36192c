"""Keep a server under mixed load, and watch its memory."""

import tempfile
import time
from pathlib import Path

import typer

from tests.harness.server import Server
from tests.harness.traffic import Traffic

_READINGS = 20
_SETTLED = 5  # By this reading, caches and threads have reached their size.
_MB_PER_SIGHTING, _NOISE_MB = 0.001, 50


def main(minutes: float = 20, bundle: Path | None = None, light: bool = False) -> None:
    """Fails on any error, or if memory grows by more than the gallery accounts for."""
    traffic, unexplained = Traffic(kept=2**31), []
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "data"), bundle=bundle, light=light) as server,
    ):
        with traffic.running(server):
            for reading in range(1, _READINGS + 1):
                time.sleep(60 * minutes / _READINGS)
                sightings, memory = server.gauge("resight_sightings"), server.megabytes()
                unexplained.append(memory - _MB_PER_SIGHTING * sightings)
                elapsed = minutes * reading / _READINGS
                print(
                    f"{elapsed:5.1f} min {sightings:9,.0f} sightings {memory:6.0f} MB", flush=True
                )
        faults = traffic.faults(server)
        faults += [line for line in server.log.read_text().splitlines() if '"error"' in line]
    growth = max(unexplained[-_SETTLED:]) - max(unexplained[:_SETTLED])
    print(f"Acknowledged: {dict(traffic.answered)}")
    print(f"Growth beyond 1 KB a sighting: {growth:.0f} MB. Faults: {'; '.join(faults) or 'none'}")
    raise typer.Exit(bool(faults) or growth > _NOISE_MB)


if __name__ == "__main__":
    typer.run(main)
