"""Pages by id, which cost the same however deep they lie and skip nothing as rows come and go."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select


class Cursor(NamedTuple):
    """The rows that come next after an id, or the first ones after 0."""

    after: int
    limit: int
    newest_first: bool = False

    def apply(
        self, query: Select[*tuple[Any, ...]], id: ColumnElement[int]
    ) -> Select[*tuple[Any, ...]]:
        """Narrow a query to the page."""
        if self.after:
            query = query.where(id < self.after if self.newest_first else id > self.after)
        return query.order_by(id.desc() if self.newest_first else id).limit(self.limit)
