"""Marks that choose the database behind the `settings` and `client` fixtures."""

import pytest

both_stores = pytest.mark.parametrize("store", ["sqlite", "postgres"])
on_postgres = pytest.mark.parametrize("store", ["postgres"])
on_sqlite = pytest.mark.parametrize("store", ["sqlite"])
