"""`resight train` and `resight train-network`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from models.errors import ResightError

DatasetArgument = Annotated[
    Path,
    typer.Argument(help="A benchmark's folder, person/camera/*.jpg folders, or a CSV manifest."),
]
NetworkOption = Annotated[
    Path | None,
    typer.Option(help="Build on this output of train-network, and on nothing of the starter."),
]


def train(
    dataset: DatasetArgument,
    out: Annotated[Path, typer.Option(help="A new or empty folder for the bundle.")],
    network: NetworkOption = None,
    per_camera: Annotated[
        bool, typer.Option(help="Learn each camera's own parameters. Turn off for other sites.")
    ] = True,
) -> None:
    """Learn a site's metrics and fusion from labelled people. Needs no torch."""
    from offline.corpus import Corpus
    from offline.datasets import check_trainable, load_dataset
    from offline.foundation import load_foundation
    from offline.progress import progress_bars
    from offline.training import train_bundle

    if out.exists() and any(out.iterdir()):
        raise ResightError(f"{out} is not empty, and a gallery may need it; choose another --out")
    data = load_dataset(dataset)
    check_trainable(data, data.training)
    foundation = load_foundation(network)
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
    steps: Annotated[int, typer.Option(min=1, help="Batches of 48 crops.")] = 3600,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Annotated[
        Literal["cpu", "cuda"] | None, typer.Option(help="By default, CUDA where there is one.")
    ] = None,
    pretrained: Annotated[bool, typer.Option(help="Download ImageNet weights to start.")] = True,
) -> None:
    """Train the Feature Fusion Network. Repeat the command to resume it."""
    if not all(map(find_spec, ("torch", "timm", "onnx"))):
        raise ResightError('train-network needs the "train" extra: pip install ".[train]"')
    from offline.datasets import load_dataset
    from offline.network.run import build_network
    from offline.progress import progress_bars

    data = load_dataset(dataset)
    with progress_bars() as bars:
        build_network(data, out, bars, steps=steps, seed=seed, device=device, pretrained=pretrained)
    typer.echo(f"Wrote the network to {out}. Pass that folder to `resight train --network`.")
