"""The commands that run and look after a server."""

import typer

from app.cli.serve import serve

commands = typer.Typer()
commands.command(rich_help_panel="Run a server")(serve)
