"""Refuses the writes of an experiment's run that go past its sandbox."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from django.apps import apps
from django.db.models import Model

from agent.graph import GraphError
from agent.graph.isolation import current_sandbox_id, refuse_in_experiment
from dynmodel.storage.models import Version

_WRITE = re.compile(r"""\s*(?:INSERT\s+(?:OR\s+\w+\s+|IGNORE\s+)?INTO|UPDATE|DELETE\s+FROM)\s+["`]?([\w$-]+)""", re.I)
_OWN_APPS = ("dynmodel", "dynmodel_agent", "dynmodel_history")


def refuse_record_writes(**kwargs: Any) -> None:
    """Receives `write_starting`."""
    if current_sandbox_id():
        raise GraphError(
            "In an experiment, a run may write records only through `node.records`, which keeps its writes apart. "
            "Nothing was written."
        )


def guard_connection(connection: Any, **kwargs: Any) -> None:
    """Receives `connection_created`, since an async node queries on threads that the runtime does not know."""
    if _refuse_table_writes not in connection.execute_wrappers:
        # First, since an open `execute_wrapper` block ends by removing the last one.
        connection.execute_wrappers.insert(0, _refuse_table_writes)


def _refuse_table_writes(execute: Callable[..., Any], sql: Any, *args: Any) -> Any:
    if current_sandbox_id() and (write := _WRITE.match(str(sql))) and (model := _guarded_models().get(write[1])):
        refuse_in_experiment(f"write to {model}")
    return execute(sql, *args)


@cache
def _guarded_models() -> dict[str, str]:
    """The labels of the project's models by table, and that of the one which a publish writes."""
    others = (each for each in apps.get_models(include_auto_created=True) if each._meta.app_label not in _OWN_APPS)
    guarded: list[type[Model]] = [*others, Version]
    return {each._meta.db_table: each._meta.label for each in guarded}
