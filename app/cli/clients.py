"""The commands that talk to a running server."""

import typer

commands = typer.Typer()
