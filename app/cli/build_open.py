"""`resight build-open`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from app.cli.server_options import DatabaseOption, DataOption
from app.cli.site_crops import CropsOption, GalleryOption, site_crops
from models.errors import ResightError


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
    from offline.network.frozen import frozen_foundation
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
