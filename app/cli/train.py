"""`resight train` and `resight train-network`."""

from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from app.cli.server_options import DatabaseOption, DataOption, existing_gallery
from models.errors import ResightError

if TYPE_CHECKING:
    from app.gallery.examples import Examples
    from app.jobs.training import Report
    from offline.foundation import Foundation

_DATASET = typer.Argument(
    help="A benchmark's folder, person/camera/*.jpg folders, or a CSV manifest."
)
DatasetArgument = Annotated[Path, _DATASET]
NetworkOption = Annotated[
    Path | None,
    typer.Option(help="Build on this output of train-network, and on nothing of the starter."),
]


def train(
    out: Annotated[Path, typer.Option(help="A new or empty folder for the bundle.")],
    dataset: Annotated[Path | None, _DATASET] = None,
    network: NetworkOption = None,
    base: Annotated[Path | None, typer.Option(help="Build on this bundle.")] = None,
    per_camera: Annotated[
        bool, typer.Option(help="Learn each camera's own parameters. Turn off for other sites.")
    ] = True,
    from_gallery: Annotated[
        bool, typer.Option("--from-gallery", help="The gallery's people, in place of DATASET.")
    ] = False,
    data: DataOption = None,
    database: DatabaseOption = None,
) -> None:
    """Learn a site's metrics and fusion from labelled people. Needs no torch."""
    from models.bundle import Bundle
    from models.bundle_files import check_vacant
    from offline.foundation import load_foundation

    if from_gallery == (dataset is not None):
        raise ResightError("give either a data set or --from-gallery")
    if dataset and (data or database):
        raise ResightError("--data and --database name a gallery, which needs --from-gallery")
    check_vacant(out)
    given = (
        load_foundation(network, Bundle.load(base) if base else None) if network or base else None
    )
    if dataset:
        _train_on_files(dataset, out, given, per_camera=per_camera)
        return

    from app.cli.gallery_training import train_from_gallery
    from app.store.opening import open_database

    with closing(open_database(existing_gallery(data, database))) as opened:
        train_from_gallery(opened, out, given, per_camera=per_camera)


def trainer(examples: "Examples") -> "tuple[dict[str, bytes], Report]":
    """What a server trains with. Only the process in which that happens imports the learners."""
    from app.cli.gallery_training import train_apart

    return train_apart(examples)


def _train_on_files(
    dataset: Path, out: Path, given: "Foundation | None", *, per_camera: bool
) -> None:
    from offline.corpus import Corpus
    from offline.datasets import check_trainable, load_dataset
    from offline.foundation import load_foundation
    from offline.progress import progress_bars
    from offline.training import train_bundle

    data = load_dataset(dataset)
    check_trainable(data, data.training)
    foundation = given or load_foundation(None)
    with progress_bars() as progress:
        corpus = Corpus(data, data.training, progress)
        out.mkdir(parents=True, exist_ok=True)
        trained = train_bundle(corpus, data.training, foundation, per_camera=per_camera)
    trained.save(out)
    manifest = trained.bundle.manifest
    accuracy, source = manifest.accuracy, manifest.sources[-1]
    typer.echo(f"Learned from {source.crops:,} crops of {source.people:,} people.")
    typer.echo(f"Estimated rank-1 among {accuracy.gallery_people} held-out people:")
    for name, percent in accuracy.rank1.items():
        typer.echo(f"  {name:8}{percent:6.1f}%")
    typer.echo(f"Wrote bundle {manifest.id} to {out}")


def train_network(
    dataset: DatasetArgument,
    out: Annotated[Path, typer.Option(help="The folder for the network and its checkpoint.")],
    steps: Annotated[
        int | None,
        typer.Option(min=1, help="Batches of 48 crops for ffn. The others' are in proportion."),
    ] = None,
    light: Annotated[bool, typer.Option("--light", help="Leave out the transformer.")] = False,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Annotated[
        Literal["cpu", "cuda"] | None, typer.Option(help="By default, CUDA where there is one.")
    ] = None,
    pretrained: Annotated[bool, typer.Option(help="Download weights to start from.")] = True,
) -> None:
    """Train the networks. Repeat the command to resume it."""
    if not all(map(find_spec, ("torch", "timm", "onnx"))):
        raise ResightError('train-network needs the "train" extra: pip install ".[train]"')
    from offline.datasets import load_dataset
    from offline.network.run import build_networks
    from offline.progress import progress_bars

    data = load_dataset(dataset)
    with progress_bars() as bars:
        build_networks(
            data,
            out,
            bars,
            steps=steps,
            seed=seed,
            device=device,
            pretrained=pretrained,
            light=light,
        )
    typer.echo(f"Wrote the networks to {out}. Pass that folder to `resight train --network`.")
