"""Training on a gallery's people: for `resight train --from-gallery`, and for a server's job."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import typer
from rich.progress import Progress, TaskID

from app.gallery.examples import Example, Examples, read_examples
from app.jobs import process
from app.jobs.training import Figures, Report
from app.store.database import Database
from models.bundle import Bundle
from models.bundle_files import seal
from models.manifest import GALLERY
from offline.corpus import Corpus
from offline.datasets import Dataset, Sample, check_trainable
from offline.foundation import Foundation
from offline.progress import progress_bars
from offline.relearning import LEAST_HELD_OUT, Successor, Trial, foundation_after, relearn

LEAST_FOR_FIGURES = 50
"""Among fewer held-out people than this, nearly any bundle puts the right one first."""
_MOST_REVIEWED = 0.1  # Of the people. Review offers those whom the current bundle finds.
_LOST_BY_CHANCE = 0.1  # Of such people's searches, an equally good bundle can lose this share.

_CONCLUSIONS = {
    "better": "The new bundle is better.",
    "worse": "The new bundle is worse.",
    "unclear": "These people do not show which bundle is better.",
}


def train_from_gallery(
    database: Database, out: Path, foundation: Foundation | None, *, per_camera: bool
) -> None:
    """Write a bundle, compare it with the one in use, and say how to switch."""
    examples = read_examples(database)
    people = _dataset(examples)
    out.mkdir(parents=True, exist_ok=True)

    def check() -> None:
        with database.read() as connection:
            examples.reading.check(connection)

    with progress_bars() as progress:
        successor = _train(people, examples, progress, foundation, per_camera, check)
    with database.write() as connection:
        examples.reading.finish(connection, successor.trained.bundle.manifest.sources[-1])
    successor.trained.save(out)
    result = report(successor, examples.reviewed)
    typer.echo(f"Learned from {result.crops:,} crops of {result.people:,} people.")
    typer.echo("\n".join(result.summary))
    if result.rank1 and result.map:
        typer.echo(f"  {'':8}{'current':>8}{'new':>8}")
        for name, figures in (("rank-1", result.rank1), ("mAP", result.map)):
            typer.echo(f"  {name:8}{figures.current:7.1f}%{figures.new:7.1f}%")
    typer.echo(f"Wrote bundle {successor.trained.bundle.manifest.id} to {out}. To change to it:")
    typer.echo(f"  resight bundle switch {shlex.quote(str(out.resolve()))}")


def train_apart(examples: Examples) -> tuple[dict[str, bytes], Report]:
    """The same in the process of a server's job. It returns the bundle's files."""
    successor = _train(_dataset(examples), examples, _Reported(disable=True), None)
    trained = successor.trained
    return seal(trained.bundle.manifest, trained.files), report(successor, examples.reviewed)


def report(successor: Successor, reviewed: float) -> Report:
    """Claim no more than the held-out people show. `reviewed` is the share named in Review."""
    source, trial = successor.trained.bundle.manifest.sources[-1], successor.trial
    result = Report(
        people=source.people,
        crops=source.crops,
        conclusion="unclear",
        rank1=None,
        map=None,
        summary=[
            f"The bundles cannot be compared: that takes {LEAST_HELD_OUT} people with pairs "
            "whom the current one was not trained on."
        ],
    )
    if not trial:
        return result
    easy = reviewed > _MOST_REVIEWED
    result.conclusion = _conclusion(trial, easy=easy)
    result.summary = [
        _CONCLUSIONS[result.conclusion],
        f"In {trial.searches:,} searches for {trial.people:,} people that neither had seen, the "
        f"new one ranked the person higher in {trial.better:,} and lower in {trial.worse:,}.",
    ]
    if easy:
        result.summary.append(
            "Review offers people whom the current bundle already finds, so an accuracy on them "
            "would flatter both, and a gain on other people cannot show here."
        )
    elif trial.people < LEAST_FOR_FIGURES:
        result.summary.append(f"An accuracy takes {LEAST_FOR_FIGURES} such people to measure.")
    else:
        result.rank1 = Figures(current=trial.current.cmc[0], new=trial.new.cmc[0])
        result.map = Figures(current=trial.current.map, new=trial.new.map)
        result.summary.append(
            f"Each search was among {trial.people // 2:,} people. Expect less among more."
        )
    return result


def _conclusion(trial: Trial, *, easy: bool) -> Literal["better", "worse", "unclear"]:
    """A sign test at two standard errors. One person's searches count as one."""
    chance = 2 * ((trial.better + trial.worse) * trial.searches / trial.people) ** 0.5
    if trial.better - trial.worse > chance:
        return "better"
    lost = trial.worse - trial.better
    return "worse" if lost > max(chance, easy * _LOST_BY_CHANCE * trial.searches) else "unclear"


def _dataset(examples: Examples) -> Dataset:
    samples = [_sample(one) for one in examples.people + examples.bystanders]
    people = Dataset(GALLERY, samples, "", np.arange(len(examples.people)))
    check_trainable(people, people.training)
    return people


def _sample(example: Example) -> Sample:
    return Sample(
        Path(f"sighting {example.id}"), example.subject, example.camera, content=example.file
    )


def _train(
    people: Dataset,
    examples: Examples,
    progress: Progress,
    foundation: Foundation | None,
    per_camera: bool = True,
    check: Callable[[], None] = lambda: None,
) -> Successor:
    corpus = Corpus(people, np.arange(len(people.samples)), progress)

    def informed(bundle: Bundle) -> Bundle:
        """With the fingerprints of those whom the gallery knows it to have learned."""
        records = (one.record for one in bundle.manifest.sources if one.record)
        known = set().union(*(examples.known.get(one, ()) for one in records))
        prints = corpus.prints[[one.person in known for one in people.samples]]
        return replace(
            bundle, seen=bundle.seen | {"metrics": np.union1d(bundle.seen["metrics"], prints)}
        )

    current = informed(Bundle.from_files(examples.bundle, called="the gallery's bundle"))
    foundation = foundation or foundation_after(current, corpus)
    foundation = replace(foundation, bundle=foundation.bundle and informed(foundation.bundle))
    return relearn(corpus, current, foundation, per_camera=per_camera, check=check)


class _Reported(Progress):
    """Reports each percent gained, by the first task's steps, and the last's within a step."""

    _share = 0.0

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        super().advance(task_id, advance)
        whole, *parts = self.tasks
        within = 0.9 * parts[-1].percentage / 100 if parts else 0
        share = min(round((whole.completed + within) / (whole.total or 1), 2), 0.99)
        if share > self._share:
            self._share = share
            process.report(share)
