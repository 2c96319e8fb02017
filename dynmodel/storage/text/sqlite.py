"""The functions by which SQLite searches and sorts. Only queries name them, so any program can open the file."""

from typing import Any

from dynmodel.storage.text.matching import holds, json_holds
from dynmodel.storage.text.sorting import sort_key


def _sort_key(value: Any) -> bytes | None:
    return None if value is None else sort_key(str(value))


def add_functions(connection: Any, **kwargs: Any) -> None:
    """Receives `connection_created`."""
    if connection.vendor == "sqlite":
        connection.connection.create_function("dynmodel_holds", 2, holds, deterministic=True)
        connection.connection.create_function("dynmodel_json_holds", 2, json_holds, deterministic=True)
        connection.connection.create_function("dynmodel_sort_key", 1, _sort_key, deterministic=True)
