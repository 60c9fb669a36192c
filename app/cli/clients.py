"""The commands that talk to a running server."""

import typer

from app.cli.enrol import enrol
from app.cli.frigate import frigate
from app.cli.search import search

commands = typer.Typer()
for command in (enrol, search, frigate):
    commands.command(rich_help_panel="Use a server")(command)
