"""What a pass of the pipeline has derived so far. No search knows of it until it is published."""

from collections.abc import Callable
from contextlib import ExitStack

from app.gallery.gallery import Gallery, View
from app.gallery.matcher import Matcher
from app.gallery.publishing import publish
from app.store import sites
from app.store.database import Connection
from models.site.scorer import Scorer


class Draft:
    """It starts as what is published for the bundle in use, or for its successor."""

    def __init__(self, gallery: Gallery, successor: Matcher | None = None) -> None:
        with gallery.view() as (connection, active, _):
            self.gallery, self.matcher = gallery, successor or active
            self.view = View(connection, self.matcher, self.matcher.corrections)
            self.began_at = sites.progress(connection)
            self.answered = sites.answered(connection)
            self.learning = sites.latest(connection, self.matcher.id)
        self.awaited = self.began_at.asked > self.answered
        """Whether a caller waits for a learning."""
        self.statistics = self.view.corrections
        self.learned: Scorer | None = None
        self.writes: list[Callable[[Connection], None]] = []

    def publish(self) -> None:
        """Store the site and visits at once, and have searches use them with the statistics.

        The statistics need no room on the disk, and are published even if the rest is not.
        """
        database = self.gallery.database
        with ExitStack() as held:
            try:
                if self.writes:
                    with database.write() as connection:
                        for write in self.writes:
                            write(connection)
                        held.enter_context(self.matcher.publishing)  # Or a search would do it.
            finally:
                with database.read() as connection:
                    publish(connection, self.matcher, self.statistics, self.learned)
