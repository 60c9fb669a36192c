"""Training on the gallery's people, in a process of its own. The result waits to be chosen."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from app.errors import BusyError, ConflictError
from app.gallery.bundles import keep
from app.gallery.examples import Examples, read_examples
from app.gallery.gallery import Gallery
from app.jobs import switch
from app.jobs.process import run_apart
from app.store import bundles, trainings
from models.bundle_files import check_files
from models.errors import ResightError


class Figures(BaseModel):
    """In percent."""

    current: float
    new: float


class Report(BaseModel):
    """What was learned from, and how the new bundle compares with the one that was in use."""

    people: int
    crops: int
    conclusion: Literal["better", "worse", "unclear"]
    rank1: Figures | None = Field(description="Null where a percentage would flatter.")
    map: Figures | None
    summary: list[str] = Field(description="The comparison in words, with its limits.")


Trainer = Callable[[Examples], tuple[dict[str, bytes], Report]]
"""A module's function, which makes a bundle's files. A server never imports the learners itself."""


class Training(BaseModel):
    """The latest training on the gallery's people."""

    state: Literal["none", "running", "done", "failed"] = "none"
    progress: float = Field(default=0, description="From 0 to 1.")
    error: str | None = None
    ended_at: datetime | None = None
    bundle: str | None = Field(default=None, description="The id of the bundle that it made.")
    report: Report | None = None


def state(gallery: Gallery) -> Training:
    """Where it stands, on whichever replica it runs."""
    with gallery.database.read() as connection:
        row = trainings.latest(connection)
    return Training.model_validate(row._asdict()) if row else Training()


def begin(gallery: Gallery, key: str | None) -> None:
    """Ask for a training, unless one is running."""
    with gallery.database.write() as connection:
        if not ((row := trainings.latest(connection)) and row.state == "running"):
            trainings.begin(connection, key)


def discard(gallery: Gallery) -> None:
    """Stop the training, or throw its result away."""
    with gallery.database.write() as connection:
        if (row := trainings.latest(connection)) and row.bundle:
            bundles.forget_previous(connection, row.bundle)
        trainings.discard(connection)
    gallery.database.scrub()


def adopt(gallery: Gallery, key: str | None) -> None:
    """Begin a switch to the bundle that was trained."""
    with gallery.database.read() as connection:
        if not ((row := trainings.latest(connection)) and row.bundle):
            raise ConflictError("no trained bundle is waiting; train one first")
        files = bundles.files(connection, row.bundle)
    switch.begin(gallery, files, key)


def step(gallery: Gallery, trainer: Trainer | None) -> int:
    """Do the training that has been asked for. One that a stop cuts short begins again."""
    with gallery.database.read() as connection:
        if not (row := trainings.latest(connection)) or row.state != "running":
            return 0
    try:
        _train(gallery, trainer, row.id, row.key)
    except BusyError:
        raise
    except ResightError as error:
        with gallery.database.write() as connection:
            trainings.end(connection, row.id, "failed", error=str(error))
    return 1


def _train(gallery: Gallery, trainer: Trainer | None, id: str, key: str | None) -> None:
    if trainer is None:
        raise ConflictError("this server was given no trainer; use `resight train --from-gallery`")
    database = gallery.database
    examples = read_examples(database, key=key)

    def watch(progress: float) -> None:
        gallery.check_open()
        with database.read() as connection:
            if not (row := trainings.latest(connection)) or row.id != id:
                raise ConflictError("it was called off")
            examples.reading.check(connection)
        if progress:
            with database.write() as connection:
                trainings.amend(connection, id, progress=progress)

    files, report = run_apart(trainer, [examples], watch)
    manifest = check_files(files, "the new bundle")
    result = {"progress": 1, "bundle": manifest.id, "report": report.model_dump()}
    with database.write() as connection:
        if trainings.end(connection, id, "done", **result):
            examples.reading.finish(connection, manifest.sources[-1])
            keep(connection, manifest.id, files)
