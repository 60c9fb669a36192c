"""The events that are waiting and those that are done, kept on disk across restarts."""

import sqlite3
import time
from datetime import timedelta
from pathlib import Path

from app.clients.errors import SourceError
from app.clients.frigate.events import Event

_RETRIES = (1, 2, 5, 15, 40, 300, 900, 3600)  # Seconds. The last repeats.
_REMEMBERED = timedelta(days=7).total_seconds()  # Before the horizon, against late repeats.

_TABLES = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS horizon (only PRIMARY KEY DEFAULT 1, start_time);
CREATE TABLE IF NOT EXISTS alerts (only PRIMARY KEY DEFAULT 1, last);
CREATE TABLE IF NOT EXISTS events (id PRIMARY KEY, start_time, waiting, failures, due);
CREATE INDEX IF NOT EXISTS queue ON events (start_time) WHERE waiting IS NOT NULL;
"""


class Inbox:
    """Takes each event once, however often it is announced. Of a finished one, the id is kept."""

    def __init__(self, file: Path, backfill: timedelta) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._database = sqlite3.connect(file, isolation_level=None)
            self._database.executescript(_TABLES)
            first = time.time() - backfill.total_seconds()
            self._database.execute("INSERT OR IGNORE INTO horizon VALUES (1, ?)", [first])
        except sqlite3.Error as error:
            raise SourceError(f"cannot keep the bridge's state in {file}: {error}") from None

    def close(self) -> None:
        self._database.close()

    def horizon(self) -> float:
        """Every event that started by this time has been added, or is not wanted."""
        return float(self._database.execute("SELECT start_time FROM horizon").fetchone()[0])

    def advance(self, horizon: float) -> None:
        self._database.execute("UPDATE horizon SET start_time = max(start_time, ?)", [horizon])
        self._database.execute(
            "DELETE FROM events WHERE waiting IS NULL AND start_time < ?", [horizon - _REMEMBERED]
        )

    def last_alert(self) -> int | None:
        """The id up to which Resight's alerts have been published, unless none were asked for."""
        row = self._database.execute("SELECT last FROM alerts").fetchone()
        return int(row[0]) if row else None

    def note_alert(self, id: int) -> None:
        self._database.execute("INSERT OR REPLACE INTO alerts VALUES (1, ?)", [id])

    def add(self, event: Event) -> None:
        self._database.execute(
            "INSERT OR IGNORE INTO events VALUES (?, ?, ?, 0, 0)",
            [event.id, event.start_time, event.model_dump_json()],
        )

    def oldest_due(self) -> Event | None:
        row = self._database.execute(
            "SELECT waiting FROM events WHERE waiting IS NOT NULL AND due <= ? "
            "ORDER BY start_time LIMIT 1",
            [time.time()],
        ).fetchone()
        return Event.model_validate_json(row[0]) if row else None

    def postpone(self, event: Event) -> bool:
        """Put an event off for a while. Return whether it has now failed for over a minute."""
        query = "SELECT failures FROM events WHERE id = ?"
        (failures,) = self._database.execute(query, [event.id]).fetchone()
        self._database.execute(
            "UPDATE events SET failures = failures + 1, due = ? WHERE id = ?",
            [time.time() + _RETRIES[min(failures, len(_RETRIES) - 1)], event.id],
        )
        return bool(sum(_RETRIES[:failures]) > 60)

    def finish(self, event: Event) -> None:
        self._database.execute("UPDATE events SET waiting = NULL WHERE id = ?", [event.id])
