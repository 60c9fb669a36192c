"""`resight add-network` and `resight build-open`, which learn from a site's unlabelled crops."""

from collections.abc import Callable
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from app.cli.server_options import DatabaseOption, DataOption, existing_gallery
from models.errors import ResightError

if TYPE_CHECKING:
    from models.manifest import Source
    from offline.datasets import Dataset

MAX_BYTES = 500_000_000

CropsOption = Annotated[
    Path | None, typer.Option(help="Your site's unlabelled crops, in a folder for each camera.")
]
GalleryOption = Annotated[
    bool, typer.Option("--from-gallery", help="The gallery's latest tracks, in place of --crops.")
]


def add_network(
    source: Annotated[str, typer.Argument(help="An ONNX file, or hf:OWNER/REPO[@REVISION]/FILE.")],
    name: Annotated[str, typer.Option(help="What the method will be called.")],
    height: Annotated[int, typer.Option(help="Of the network's input, in pixels.")],
    width: Annotated[int, typer.Option(help="Of the network's input, in pixels.")],
    channels: Annotated[Literal["rgb", "bgr"], typer.Option(help="Their order in its input.")],
    mean: Annotated[tuple[float, float, float], typer.Option(help="Subtracted from each channel.")],
    std: Annotated[tuple[float, float, float], typer.Option(help="Then divides each channel.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder for the bundle.")],
    white: Annotated[float, typer.Option(help="A white pixel before --mean: 1 or 255.")] = 1,
    output: Annotated[str | None, typer.Option(help="Which output, if it has several.")] = None,
    crops: CropsOption = None,
    from_gallery: GalleryOption = False,
    data: DataOption = None,
    database: DatabaseOption = None,
    weight: Annotated[
        float, typer.Option(min=0, max=100, help="Unmeasured: its say, against the best method's.")
    ] = 0,
    base: Annotated[Path | None, typer.Option(help="Add to this bundle, not the starter.")] = None,
) -> None:
    """Add your own ONNX person embedder to a bundle, as one more method. Needs no labels."""
    from pydantic import ValidationError

    from models.bundle import STARTER, Bundle
    from models.bundle_files import check_vacant
    from models.features.embedder import Embedder, read_whole
    from models.hub import download
    from models.manifest import EmbedderInput
    from offline import own_network
    from offline.corpus import Corpus
    from offline.progress import progress_bars

    check_vacant(out)
    if weight and (crops or from_gallery):
        raise ResightError("--weight sets what crops would measure; give one or the other")
    try:
        stated = EmbedderInput(
            height=height,
            width=width,
            channels=channels,
            white=white,
            mean=mean,
            std=std,
            output=output,
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise ResightError(f"--{(*fault['loc'], 'mean')[0]}: {fault['msg']}") from None
    file = Path(source)
    if source.startswith("hf:"):
        file = download(source)
        for suffix in (".data", "_data"):  # Where torch and Optimum put the weights, if apart.
            with suppress(ResightError):
                download(source + suffix)
    if file.stat().st_size > MAX_BYTES or len(onnx := read_whole(file)) > MAX_BYTES:
        raise ResightError(f"{source} is over the limit of {MAX_BYTES // 10**6} MB")
    embedder = Embedder(onnx, stated)
    site, finish = site_crops(crops, from_gallery, data, database)
    with progress_bars() as progress:
        corpus = Corpus(site, site.training, progress) if site else None
        added = own_network.add_network(
            Bundle.load(base or STARTER), name, embedder, weight, corpus
        )
    finish(None)
    added.save(out)
    methods = ", ".join(added.bundle.methods)
    typer.echo(f"Wrote bundle {added.bundle.manifest.id} to {out}, with the methods {methods}.")
    typer.echo(f"{name} makes up {added.bundle.fusion.says[-1]:.0%} of the default fusion.")
    if not (site or weight):
        typer.echo("To give it the say that it earns at your site, add --crops or --from-gallery.")
    typer.echo(f"To weigh them on labelled people and get verdicts: resight train --base {out}")


def build_open(
    out: Annotated[Path, typer.Option(help="A new or empty folder for the bundle.")],
    crops: CropsOption = None,
    from_gallery: GalleryOption = False,
    data: DataOption = None,
    database: DatabaseOption = None,
) -> None:
    """Build a bundle from openly licensed weights and no research data. Needs no labels."""
    if not all(map(find_spec, ("torch", "huggingface_hub", "onnx"))):
        raise ResightError('build-open needs the "train" extra: pip install ".[train]"')
    from models.bundle_files import check_vacant
    from offline.corpus import Corpus
    from offline.network.transformer import frozen_foundation
    from offline.open_bundle import drawn_site, fit_open_bundle
    from offline.progress import progress_bars

    check_vacant(out)
    site, finish = site_crops(crops, from_gallery, data, database)
    site = site or drawn_site()
    with progress_bars() as progress:
        corpus = Corpus(site, site.training, progress)
        built = fit_open_bundle(corpus, site.training, frozen_foundation())
    finish(built.bundle.manifest.sources[-1])
    built.save(out)
    typer.echo(f"Wrote bundle {built.bundle.manifest.id} to {out}. Its sources are:")
    for source in built.bundle.manifest.sources:
        typer.echo(f"  {source.dataset}: {source.terms or 'your own data'}")
    if not (crops or from_gallery):
        typer.echo("Once your cameras have seen people, build it again with --from-gallery.")


def site_crops(
    folder: Path | None, from_gallery: bool, data: Path | None, database: str | None
) -> "tuple[Dataset | None, Callable[[Source | None], None]]":
    """The crops that the options name, if any, and what to call before a bundle of them is kept.

    That takes the source that they became, and raises if one has been erased from the gallery.
    """
    from offline.datasets import Sample
    from offline.unlabelled import MOST_CROPS, read_folder, unlabelled

    if folder and from_gallery:
        raise ResightError("give either --crops or --from-gallery")
    if not from_gallery:
        if data or database:
            raise ResightError("--data and --database name a gallery, which needs --from-gallery")
        found = unlabelled(folder.resolve().name, read_folder(folder)) if folder else None
        return found, lambda _: None

    from app.gallery.examples import read_latest
    from app.store.opening import open_database
    from models.manifest import GALLERY

    settings = existing_gallery(data, database)
    with closing(open_database(settings)) as opened:
        latest, reading = read_latest(opened, MOST_CROPS)

    def finish(source: "Source | None") -> None:
        with closing(open_database(settings)) as opened, opened.write() as connection:
            reading.finish(connection, source)

    samples = [Sample(Path(f"sighting {e.id}"), "", e.camera, content=e.file) for e in latest]
    return unlabelled(GALLERY, samples), finish
