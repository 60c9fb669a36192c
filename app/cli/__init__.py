"""The `resight` command. Each command imports what is heavy only when it runs."""

import sys

import typer

from app.cli import bundles, keys
from app.cli.demo import demo
from app.cli.enrol import enrol
from app.cli.evaluate import evaluate, fit_prior
from app.cli.follow import follow, regions
from app.cli.frigate import frigate
from app.cli.operations import backup, migrate, restore
from app.cli.search import report, search
from app.cli.serve import serve
from app.cli.train import train, train_network
from app.cli.unlabelled import add_network, build_open
from models.errors import ResightError

cli = typer.Typer(
    name="resight",
    help="Find where else a person appeared.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for client in (enrol, follow, regions, search, report, frigate):
    cli.command(rich_help_panel="Use a server")(client)
for command in (train, train_network, add_network, build_open, fit_prior, evaluate):
    cli.command(rich_help_panel="Train and measure")(command)
for operation in (demo, serve, backup, restore, migrate):
    cli.command(rich_help_panel="Run a server")(operation)
cli.add_typer(keys.commands, name="keys", rich_help_panel="Run a server")
cli.add_typer(bundles.commands, name="bundle", rich_help_panel="Run a server")


def main() -> None:
    try:
        cli()
    except (ResightError, OSError) as error:
        sys.exit(f"Error: {error}")
