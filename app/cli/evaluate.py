"""`resight evaluate` and `resight fit-prior`, which measure a bundle on labelled data sets."""

from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from app.cli.client_options import DateOrderOption, TimezoneOption
from app.cli.train import DatasetArgument, NetworkOption
from models.errors import ResightError

if TYPE_CHECKING:
    from models.arrays import Floats
    from offline.datasets import Dataset


def evaluate(
    dataset: DatasetArgument,
    bundle: Annotated[Path | None, typer.Option(help="Test this bundle; train nothing.")] = None,
    starter: Annotated[bool, typer.Option("--starter", help="Test the starter as it is.")] = False,
    light: Annotated[bool, typer.Option("--light", help="The starter's fast methods.")] = False,
    network: NetworkOption = None,
    base: Annotated[Path | None, typer.Option(help="Train on top of this bundle.")] = None,
    methods: Annotated[str, typer.Option(help="Only these, such as lomo,cvpdl.")] = "",
    fusions: Annotated[
        str, typer.Option(help="Only these and the default. Your own is FILE.py:FUNCTION.")
    ] = "",
    add: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="A further method: features or distances in .npz."),
    ] = None,
    distances: Annotated[
        Path | None, typer.Option(help="Write each split's distances in this folder.")
    ] = None,
    adaptation: Annotated[
        Literal["on", "empty-camera", "off"],
        typer.Option(help="empty-camera: the probes' cameras hold no sightings."),
    ] = "on",
    json: Annotated[Path | None, typer.Option(help="Write every split's scores here.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write index.html in this folder.")] = None,
    splits: Annotated[int, typer.Option(min=1, help="How many random splits.")] = 10,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    split_file: Annotated[
        Path | None, typer.Option(help="Use the splits in this file, or save them if it is new.")
    ] = None,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Measure accuracy by the data set's protocol."""
    from rich.console import Console

    from models.bundle import Bundle, starter_files
    from offline.datasets import load_dataset, load_splits, make_splits, save_splits
    from offline.evaluation import run
    from offline.evaluation.own_work import Outside, choose_rules
    from offline.evaluation.report import print_table, write_report
    from offline.foundation import load_foundation
    from offline.progress import progress_bars

    if sum(map(bool, (bundle, starter, network, base))) > 1:
        raise ResightError(
            "each brings its own network; give one of --bundle, --starter, --network, --base"
        )
    if light and (bundle or network or base):
        raise ResightError("--light chooses between the starters, so it suits no other bundle")
    data = load_dataset(dataset)
    times = capture_times(data, timezone, date_order)
    if split_file and split_file.exists():
        chosen = load_splits(split_file, data)
    else:
        chosen = make_splits(data, splits, seed)
        if split_file:
            save_splits(split_file, data, chosen)
    given = Bundle.load(folder) if (folder := bundle or base) else None
    if not (given or network):
        given = Bundle.from_files(starter_files(light))
    subject = given if given and (bundle or starter) else load_foundation(network, given)
    subject = run.narrow(subject, _listed(methods))
    rules = choose_rules(_listed(fusions))
    if clashes := rules.keys() & subject.describer.methods:
        raise ResightError(f"{clashes.pop()!r} already names a method; rename the function")
    outside = Outside.parse(add or [], [*subject.describer.methods, *rules])
    with progress_bars() as progress:
        result = run.evaluate(
            data,
            chosen,
            subject,
            progress,
            seed=seed,
            subsets=bool(report),
            adapting=adaptation,
            times=times,
            rules=rules,
            outside=outside,
            saving=distances,
        )
    print_table(result, Console())
    if json:
        json.parent.mkdir(parents=True, exist_ok=True)
        json.write_text(result.model_dump_json(indent=2) + "\n", encoding="utf-8")
    if report:
        typer.echo(f"Wrote {write_report(result, report)}")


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


def capture_times(
    data: "Dataset", timezone: TimezoneOption = None, date_order: DateOrderOption = None
) -> "Floats":
    """Each sample's Unix seconds, or NaN."""
    import numpy as np

    from app.clients.times import TimeReader

    read = TimeReader(timezone or UTC, date_order).read
    spelt = (sample.captured_at for sample in data.samples)
    return np.array([read(text).timestamp() if text else np.nan for text in spelt])


def _listed(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]
