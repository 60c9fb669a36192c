"""API keys. Only hashes are stored; 256 random bits need no salt or stretching."""

import hashlib
import secrets
from collections.abc import Collection
from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection, bindparam, insert, literal, select, update

from app.errors import ConflictError, NotFoundError
from app.limits import Scope
from app.store.tables import api_keys

_WORKING = api_keys.c.revoked_at.is_(None)
_ANY = select(literal(1)).select_from(api_keys).limit(1)
_any = _ANY.subquery()
_FIND = select(api_keys).outerjoin_from(
    _any, api_keys, (api_keys.c.digest == bindparam("digest")) & _WORKING
)
"""No row if there are no keys, and a row of nulls if none has the digest."""


class ApiKey(BaseModel):
    """All that is known of a key, which is not enough to use it."""

    model_config = ConfigDict(frozen=True, from_attributes=True)

    name: str
    scopes: list[Scope]
    created_at: datetime
    revoked_at: datetime | None


def create(connection: Connection, name: str, scopes: Collection[Scope]) -> str:
    """Add a key and return its secret. A name is used once, so the audit log is unambiguous."""
    if connection.scalar(select(api_keys.c.name).where(api_keys.c.name == name)):
        raise ConflictError(f"there is already a key named {name!r}; choose another name")
    secret = f"resight_{secrets.token_urlsafe(32)}"
    row = {"name": name, "digest": _digest(secret), "scopes": [s for s in Scope if s in scopes]}
    connection.execute(insert(api_keys), {**row, "created_at": datetime.now(UTC)})
    return secret


def revoke(connection: Connection, name: str) -> None:
    """Stop a key from working, from the next request on."""
    working = update(api_keys).where(api_keys.c.name == name, _WORKING)
    if not connection.execute(working.values(revoked_at=datetime.now(UTC))).rowcount:
        raise NotFoundError(f"there is no working key named {name!r}")


def find(connection: Connection, secret: str) -> tuple[bool, ApiKey | None]:
    """Whether a key is `required`, and the working one that has this secret, if any."""
    row = connection.execute(_FIND, {"digest": _digest(secret)}).first()
    return row is not None, ApiKey.model_validate(row) if row and row.name else None


def listed(connection: Connection) -> list[ApiKey]:
    """Every key, oldest first."""
    rows = connection.execute(select(api_keys).order_by(api_keys.c.created_at))
    return [ApiKey.model_validate(row) for row in rows]


def required(connection: Connection) -> bool:
    """Whether a key was ever created. Revoking the last one must not open the server."""
    return connection.scalar(_ANY) is not None


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
