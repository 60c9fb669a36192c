"""The commands that run and look after a server."""

import typer

from app.cli import bundles, keys
from app.cli.backups import backup, restore
from app.cli.demo import demo
from app.cli.migrate import migrate
from app.cli.serve import serve

_PANEL = "Run a server"

commands = typer.Typer()
for command in (demo, serve, backup, restore, migrate):
    commands.command(rich_help_panel=_PANEL)(command)
commands.add_typer(keys.commands, name="keys", rich_help_panel=_PANEL)
commands.add_typer(bundles.commands, name="bundle", rich_help_panel=_PANEL)
