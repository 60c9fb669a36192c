"""The server's options, each of which is also a RESIGHT_* environment variable."""

import base64
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from app.errors import SettingsError

_SQLITE, _POSTGRES = "sqlite:///", ("postgresql://", "postgres://")
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_WEB, _SHORTEST_SECRET = re.compile(r"https?://[!-~]+"), 24


class Settings(BaseSettings):
    """Arguments win over the environment, and the environment over the defaults."""

    model_config = SettingsConfigDict(env_prefix="RESIGHT_", env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    data: Path = Path("resight-data")
    bundle: Path | None = None
    light: bool = False
    database: str | None = Field(None, repr=False)
    allowed_hosts: Annotated[frozenset[str], NoDecode] = frozenset()
    max_body_bytes: int = Field(128 * 2**20, gt=0)
    max_queued: int = Field(256, gt=0)
    max_cameras: int = Field(2000, gt=0)
    first_key_file: Path | None = None
    adaptation: bool = True
    provider: str = "CPUExecutionProvider"
    detector: str | None = None
    detector_channels: Literal["rgb", "bgr"] | None = None
    webhook_url: str | None = Field(None, repr=False)
    webhook_secret: str = Field("", repr=False)

    @property
    def webhook_key(self) -> bytes:
        """The bytes with which alerts are signed."""
        return base64.b64decode(self.webhook_secret.removeprefix("whsec_"), validate=True)

    @property
    def exposed(self) -> bool:
        """Whether other machines are meant to reach the server, directly or through a proxy."""
        return bool(self.allowed_hosts) or not _LOOPBACK.fullmatch(self.host)

    @property
    def postgres(self) -> str | None:
        """The URL of the database, if that is PostgreSQL."""
        return self.database if self.database and self.database.startswith(_POSTGRES) else None

    @property
    def database_file(self) -> Path:
        """The SQLite file: the one that `database` names, or else one in the data folder."""
        if self.postgres:
            raise SettingsError("this is for an SQLite gallery; use PostgreSQL's own tools")
        if self.database:
            return Path(self.database.removeprefix(_SQLITE))
        return self.data / "gallery.db"

    @property
    def location(self) -> str:
        """Where the gallery is, in words that hold no password."""
        if self.postgres:
            url = make_url(self.postgres)
            return str(
                URL.create("postgresql", host=url.host, port=url.port, database=url.database)
            )
        return str(self.database_file)

    @field_validator("database")
    @classmethod
    def _names_a_database(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if url.startswith(_POSTGRES):
            with suppress(ArgumentError, ValueError):  # Their messages may quote the password.
                if "@" not in f"{make_url(url).host}{make_url(url).database}":
                    return url
            raise ValueError("the URL is malformed; percent-encode any @, / or : in its password")
        if not url.startswith(_SQLITE) or "?" in url or url in (_SQLITE, f"{_SQLITE}:memory:"):
            raise ValueError(f"expected {_SQLITE}path/to/gallery.db or postgresql://user@host/name")
        return url

    @field_validator("webhook_url")
    @classmethod
    def _names_a_receiver(cls, url: str | None) -> str | None:
        with suppress(ValueError):  # Its message may quote the address, which can hold a secret.
            if url is None or (
                _WEB.fullmatch(url) and urlsplit(url).hostname and urlsplit(url).port != 0
            ):
                return url
        raise ValueError("expected an address in ASCII that starts with http:// or https://")

    @model_validator(mode="after")
    def _can_sign(self) -> Self:
        with suppress(ValueError):
            if not self.webhook_url or len(self.webhook_key) >= _SHORTEST_SECRET:
                return self
        raise ValueError(
            f"a webhook needs RESIGHT_WEBHOOK_SECRET: {_SHORTEST_SECRET} or more bytes in base 64,"
            " as from `echo whsec_$(openssl rand -base64 32)`"
        )

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_at_commas(cls, hosts: object) -> object:
        return hosts.replace(",", " ").split() if isinstance(hosts, str) else hosts
