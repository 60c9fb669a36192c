"""`resight fit-prior`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.client_options import DateOrderOption, TimezoneOption
from app.cli.evaluate import capture_times
from models.errors import ResightError


def fit_prior(
    out: Annotated[Path, typer.Option(help="A new or empty folder for the bundle.")],
    datasets: Annotated[
        list[Path] | None,
        typer.Argument(help="Labelled data sets, as for `train`.", show_default="drawn people"),
    ] = None,
    base: Annotated[Path | None, typer.Option(help="In place of the starter.")] = None,
    light: Annotated[bool, typer.Option("--light", help="The starter's fast methods.")] = False,
    sites: Annotated[int, typer.Option(min=10, help="Simulated from each data set.")] = 120,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Give a copy of a bundle a new prior, from which a site starts to learn who is who."""
    from models.bundle import Bundle, starter_files
    from models.bundle_files import MANIFEST, check_vacant, read_files, write_files
    from models.prior import PRIOR
    from offline.datasets import load_dataset
    from offline.progress import progress_bars
    from offline.sites import fitting
    from offline.sites.teachers import drawn_teacher, read_teacher

    if light and base:
        raise ResightError("--light chooses between the starters, so it suits no other bundle")
    check_vacant(out)
    files = read_files(base) if base else starter_files(light)
    bundle, given = Bundle.from_files(files), [*map(load_dataset, datasets or [])]
    with progress_bars() as progress:
        teachers = [
            read_teacher(one, bundle, progress, capture_times(one, timezone, date_order))
            for one in given
        ] or [drawn_teacher(bundle, progress)]
        prior = fitting.fit_prior(bundle, teachers, progress, sites)
    del files[MANIFEST]
    kept = [one for one in bundle.manifest.sources if one.used_for != "prior"]
    bundle.manifest.sources = [*(one.source for one in teachers), *kept]
    write_files(out, bundle.manifest, files | {PRIOR: prior.to_bytes()})
    typer.echo(f"Wrote bundle {bundle.manifest.id} to {out}")
