"""Lets `python -m app.cli` stand in for `resight`."""

from app.cli import main

main()
