"""A real PostgreSQL on a free loopback port, for benchmarks and tests."""

import itertools
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import psutil
import psycopg

from tests.harness.server import free_port

MISSING = "PostgreSQL with pgvector is not on PATH; see docs/development.md"
_USER = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.


@cache
def programs() -> Path | None:
    """The folder of the first PostgreSQL on PATH that has the extension."""
    for initdb in filter(None, (shutil.which("initdb", path=path) for path in os.get_exec_path())):
        if (config := Path(initdb).resolve().with_name("pg_config")).exists():
            shared = subprocess.check_output([config, "--sharedir"], text=True).strip()
            if Path(shared, "extension", "vector.control").exists():
                return config.parent
    return None


class Postgres:
    """Ready once entered, and deleted on leaving. Keyword arguments are its settings."""

    def __init__(self, **settings: object) -> None:
        if (folder := programs()) is None:
            raise RuntimeError(MISSING)
        self._programs = folder
        self._port, self._password = free_port(), secrets.token_hex()
        self._settings = {"port": self._port, "unix_socket_directories": "", **settings}
        self._numbers = itertools.count()

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix="resight-postgres-"))
        self.data, self._log = self._folder / "data", self._folder / "log"
        (self._folder / "password").write_text(self._password)
        if _USER:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, _USER)
        # As on most servers, text is ordered by a language's rules.
        options = "-U postgres -A scram-sha-256 --pwfile password -c scram_iterations=1 --no-sync"
        locale = "-E UTF8 --locale C --locale-provider icu --icu-locale en"
        if self._run("initdb", *options.split(), *locale.split()).wait():
            raise RuntimeError(f"initdb failed:\n{self._log.read_text()}")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        shutil.rmtree(self._folder)

    def start(self) -> None:
        """Start the server, and wait until it has recovered."""
        self.process = self._run("postgres", *(f"--{k}={v}" for k, v in self._settings.items()))
        while self.process.poll() is None:
            with suppress(psycopg.OperationalError):
                self.execute("SELECT 1")
                return
            time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start:\n{self._log.read_text()}")

    def crash(self) -> None:
        """Stop at once with no checkpoint, so that the next start recovers from the log."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def url(self, name: str = "postgres") -> str:
        """Where a database is, with the password."""
        return f"postgresql://postgres:{self._password}@127.0.0.1:{self._port}/{name}"

    def create(self, like: str = "template1") -> str:
        """Make a database as a copy of another, given by name or URL, and return its URL."""
        name = f"gallery_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {_name(like)} STRATEGY file_copy")
        return self.url(name)

    def drop(self, url: str) -> None:
        """Delete a database."""
        self.execute(f"DROP DATABASE {_name(url)} (FORCE)")

    def execute(self, statement: str, url: str | None = None) -> list[tuple[Any, ...]]:
        """Run a statement by itself, and return any rows."""
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement.encode())
            return cursor.fetchall() if cursor.description else []

    def _run(self, program: str, *options: str) -> psutil.Popen:
        command = [str(self._programs / program), "-D", str(self.data), *options]
        with self._log.open("a") as log:
            return psutil.Popen(command, cwd=self._folder, user=_USER, stdout=log, stderr=log)


def _name(url: str) -> str:
    return url.rpartition("/")[2]
