"""`resight train --from-gallery`. It reads the gallery's database, beside any running server."""

import shlex
from pathlib import Path

import numpy as np
import typer

from app.gallery.examples import Example, Examples, read_examples
from app.store.database import Database
from models.bundle import Bundle
from offline.corpus import Corpus
from offline.datasets import Dataset, Sample, check_trainable
from offline.foundation import Foundation
from offline.learners.setup import MAX_CROPS
from offline.progress import progress_bars
from offline.relearning import LEAST_HELD_OUT, Successor, foundation_after, relearn


def train_from_gallery(
    database: Database, out: Path, foundation: Foundation | None, *, per_camera: bool
) -> None:
    """Write a bundle, compare it with the one in use, and say how to switch."""
    examples = read_examples(database, MAX_CROPS)
    current = Bundle.from_files(examples.bundle, called="the gallery's bundle")
    samples = [_sample(one) for one in examples.people + examples.bystanders]
    people = Dataset("the gallery", samples, "", np.arange(len(examples.people)))
    check_trainable(people, people.training)
    out.mkdir(parents=True, exist_ok=True)
    with progress_bars() as progress:
        corpus = Corpus(people, np.arange(len(samples)), progress)
        successor = relearn(
            corpus,
            current,
            foundation or foundation_after(current, corpus),
            per_camera=per_camera,
        )
    successor.trained.save(out)
    _report(successor, examples)
    typer.echo(f"Wrote bundle {successor.trained.bundle.manifest.id} to {out}. To change to it:")
    typer.echo(f"  resight bundle switch {shlex.quote(str(out.resolve()))}")


def _sample(example: Example) -> Sample:
    return Sample(
        Path(f"sighting {example.id}"), example.subject, example.camera, content=example.file
    )


def _report(successor: Successor, examples: Examples) -> None:
    source = successor.trained.bundle.manifest.sources[-1]
    typer.echo(f"Learned from {source.crops:,} crops of {source.people:,} people.")
    if not (trial := successor.trial):
        typer.echo(
            f"The bundles cannot be compared: that takes {LEAST_HELD_OUT} people with pairs "
            "whom the current one was not trained on."
        )
        return
    typer.echo(f"On {trial.people:,} people that neither had seen, held out half at a time:")
    typer.echo(f"  {'':8}{'current':>8}{'new':>8}")
    typer.echo(f"  {'rank-1':8}{trial.current.cmc[0]:7.1f}%{trial.new.cmc[0]:7.1f}%")
    typer.echo(f"  {'mAP':8}{trial.current.map:7.1f}%{trial.new.map:7.1f}%")
    if examples.reviewed:
        typer.echo(
            "Review offers the people whom the current bundle already finds. Both figures are "
            "therefore high, and they understate the gain on other people."
        )
