"""The `resight` command. Each command imports what is heavy only when it runs."""

import sys

import typer

from app.cli import operations
from app.cli.add_network import add_network
from app.cli.build_open import build_open
from app.cli.enrol import enrol
from app.cli.evaluate import evaluate
from app.cli.fit_prior import fit_prior
from app.cli.follow import follow
from app.cli.frigate import frigate
from app.cli.regions import regions
from app.cli.report import report
from app.cli.search import search
from app.cli.train import train, train_network
from models.errors import ResightError

cli = typer.Typer(
    name="resight",
    help="Find where else a person appeared.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.add_typer(operations.commands)
for client in (enrol, follow, regions, search, report, frigate):
    cli.command(rich_help_panel="Use a server")(client)
for command in (train, train_network, add_network, build_open, fit_prior, evaluate):
    cli.command(rich_help_panel="Train and measure")(command)


def main() -> None:
    try:
        cli()
    except (ResightError, OSError) as error:
        sys.exit(f"Error: {error}")
