"""A Django app, to be named in INSTALLED_APPS as "sqlite_bloom.django_app.BloomConfig".

It loads the extension into every SQLite connection, refreshes the indexes after `migrate` and
`flush`, and registers the `bloom_match` and `bloom_substring` lookups. It ignores databases of
other vendors.
"""

from typing import Any

from django.apps import AppConfig
from django.db import connections
from django.db.backends.signals import connection_created
from django.db.models import CharField, Lookup, TextField
from django.db.models.lookups import Contains
from django.db.models.signals import post_migrate

from . import load


class BloomMatch(Lookup):
    """Compiles `field__bloom_match=phrase` to a bare call, the only form that an index uses."""

    lookup_name = "bloom_match"

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[object, ...]]:
        text_sql, text_parameters = self.process_lhs(compiler, connection)
        phrase_sql, phrase_parameters = self.process_rhs(compiler, connection)
        return f"bloom_match({text_sql}, {phrase_sql})", (*text_parameters, *phrase_parameters)


class BloomSubstring(Lookup):
    """Selects the rows of `field__contains=needle`, in a form that a SUBSTRINGS column speeds up.

    `contains` compiles to LIKE with ESCAPE, which SQLite does not pass to a virtual table. This
    lookup adds a LIKE without ESCAPE. That matches a superset: a `%` or `_` in `needle` is a
    wildcard that also matches itself, and a backslash is a literal. An expression as `needle` is
    evaluated twice, so it must be deterministic.
    """

    lookup_name = "bloom_substring"
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[object, ...]]:
        sql, parameters = compiler.compile(Contains(self.lhs, self.rhs))
        return sql, tuple(parameters)

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, tuple[object, ...]]:
        text_sql, text_parameters = self.process_lhs(compiler, connection)
        needle_sql, needle_parameters = self.process_rhs(compiler, connection)
        if self.rhs_is_direct_value() and not self.bilateral_transforms:
            # `contains` converts with str(), which differs from SQLite's cast for True or 1e20.
            needle_parameters = [str(self.rhs)]
        contains_sql, contains_parameters = self.as_sql(compiler, connection)
        return (
            f"({text_sql} LIKE '%%' || ({needle_sql}) || '%%' AND {contains_sql})",
            (*text_parameters, *needle_parameters, *contains_parameters),
        )


def load_extension(connection: Any, **kwargs: object) -> None:
    if connection.vendor == "sqlite":
        load(connection.connection)


def refresh_indexes(using: str, **kwargs: object) -> None:
    """Refreshes every index in the database whose alias is `using`."""
    if connections[using].vendor == "sqlite":
        with connections[using].cursor() as cursor:
            cursor.execute("SELECT bloom_refresh()").fetchall()


class BloomConfig(AppConfig):
    name = "sqlite_bloom"

    def ready(self) -> None:
        for lookup in BloomMatch, BloomSubstring:
            CharField.register_lookup(lookup)
            TextField.register_lookup(lookup)
        connection_created.connect(load_extension)
        # An app that precedes this one in INSTALLED_APPS may have opened a connection already.
        for connection in connections.all():
            if connection.connection is not None:
                load_extension(connection)
        # Django sends post_migrate once for each app that has models, which this app does not.
        # The receiver therefore accepts any sender; repeating a refresh is cheap.
        post_migrate.connect(refresh_indexes)
