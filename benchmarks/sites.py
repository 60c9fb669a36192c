"""Who is who on simulated sites of every kind, with no labels: sites --help."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from app.cli.evaluate import capture_times
from benchmarks.served_site import serve
from models.bundle import Bundle, starter_files
from models.bundle_files import read_files
from models.site.learning import learn_scorer
from models.site.linking import link
from offline.datasets import load_dataset
from offline.progress import progress_bars
from offline.sites.figures import Tally, measure, tally_visits
from offline.sites.fitting import fit_prior
from offline.sites.passes import Passes
from offline.sites.simulation import ABSENT, Kind, simulate, with_sitter
from offline.sites.teachers import read_teacher

SIZES = [(1, 0), (2, 3), (8, 3), (2, 25), (6, 40), (0, 35)]
"""Regulars, and visitors."""
CASES = {
    "No times": Kind(0, 0),
    "One crop for each track": Kind(0, 0, one_crop=True),
    "Cameras a walk apart": Kind(0, 0, "walk"),
    "Views that overlap": Kind(0, 0, "overlap", pace=10),
}
CROWDED, SITTER = Kind(0, 50, "walk"), 600
SERVED = {
    "A first recording": Kind(1, 2, "walk"),
    "An office": Kind(6, 3, "walk", pace=300),
    "A shop": Kind(2, 25, "walk", pace=300),
    "A hall": Kind(6, 20, "overlap", pace=10),
    "A campus": Kind(0, 50, "walk"),
}
COLUMNS = ["Found", "False matches", "Count", "Precision", "Recall", "Range holds"]
COLUMNS += ["Caught", "False alerts"]


def main(
    scored: Annotated[Path, typer.Argument(help="The data set that the sites are made from.")],
    others: Annotated[
        list[Path] | None, typer.Argument(help="Fit a prior on these, in place of the bundle's.")
    ] = None,
    bundle: Path | None = None,
    light: bool = False,
    sites: Annotated[int, typer.Option(help="Of each size; three times as many small ones.")] = 50,
    http: Annotated[bool, typer.Option(help="Also enrol a site of each kind in a server.")] = False,
) -> None:
    """Print the figures at the default settings, in percent. The count is a ratio to the truth."""
    loaded = Bundle.from_files(files := read_files(bundle) if bundle else starter_files(light))
    datasets = [*map(load_dataset, [scored, *(others or [])])]
    with progress_bars() as bars:
        own, *teachers = (read_teacher(one, loaded, bars, capture_times(one)) for one in datasets)
        if teachers:
            loaded = replace(loaded, prior=fit_prior(loaded, teachers, bars))
    print(f"{own.source.dataset}, with a prior from {', '.join(loaded.prior.fitted_on)}")
    for heading, rows in tables(loaded, own.passes, sites):
        show(heading, rows)
    if http:
        both = {}
        for name, kind in SERVED.items():
            both[name] = measure(
                loaded, site := simulate(own.passes, kind, np.random.default_rng(0))
            )
            both[f"{name}, over HTTP"] = serve(site, datasets[0], own, files, loaded.prior)
        show("One site", both, COLUMNS[:6])


def tables(bundle: Bundle, passes: Passes, sites: int) -> Iterator[tuple[str, dict[str, Tally]]]:
    """Each heading, with its rows."""
    sizes = [size for size in SIZES if passes.regulars or not size[0]]
    for case, kind in CASES.items():
        kinds = [
            kind._replace(regulars=regulars, visitors=visitors) for regulars, visitors in sizes
        ]
        yield case, {f"{k.regulars} + {k.visitors}": cell(bundle, passes, k, sites) for k in kinds}
    yield "A crowd", sitter(bundle, passes, 1 + sites // 5)
    if len(passes.tracks.by_time):
        linked = link(learn_scorer(bundle, passes.tracks), passes.tracks)
        yield "The whole set", {"Its own times": tally_visits(passes.people, *linked[:3])}


def cell(bundle: Bundle, passes: Passes, kind: Kind, sites: int) -> Tally:
    """Small sites vary the most, and cost the least."""
    count = sites * (3 if kind.regulars + kind.visitors < 10 else 1)
    return _sum(lambda rng: measure(bundle, simulate(passes, kind, rng)), count)


def sitter(bundle: Bundle, passes: Passes, sites: int, size: int = SITTER) -> dict[str, Tally]:
    """Everybody else's figures at the same sites, without a sitter and with one."""
    crowd = CROWDED._replace(visitors=min(CROWDED.visitors, len(passes.by_person) - ABSENT - 1))

    def seated(rng: np.random.Generator) -> Tally:
        site = with_sitter(simulate(passes, crowd, rng), passes, size, rng)
        return measure(bundle, site, ignored=size)

    alone = _sum(lambda rng: measure(bundle, simulate(passes, crowd, rng)), sites)
    return {"No sitter": alone, f"A sitter with {size} tracks": _sum(seated, sites)}


def show(heading: str, rows: dict[str, Tally], columns: Sequence[str] = COLUMNS) -> None:
    print(f"\n| {heading} | {' | '.join(columns)} |\n{'|---' * (1 + len(columns))}|")
    for name, tally in rows.items():
        figures = ((tally.figures[one], 2 if one == "Count" else 1) for one in columns)
        cells = ("" if np.isnan(value) else f"{value:.{places}f}" for value, places in figures)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _sum(run: Callable[[np.random.Generator], Tally], sites: int) -> Tally:
    return sum((run(np.random.default_rng([1, seed])) for seed in range(sites)), Tally())


if __name__ == "__main__":
    typer.run(main)
