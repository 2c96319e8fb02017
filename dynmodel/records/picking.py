"""The order of a picker, which is asked again at each key that is typed."""

from collections.abc import Sequence
from typing import Any

from django.db import connections
from django.db.models import OrderBy, QuerySet

from dynmodel.storage.text.sorting import Alphabetical

MAX_SORTED_CHOICES = 5000


def sorted_choices(found: QuerySet[Any], terms: Sequence[Any]) -> QuerySet[Any]:
    """`found` in that order, except where SQLite would have to sort too many texts, which it does in Python.

    It then gives only the newest, newest first. Sorting those would make the others look as if they did not exist.
    """
    is_by_text = any(isinstance(each, OrderBy) and isinstance(each.expression, Alphabetical) for each in terms)
    if not is_by_text or connections[found.db].vendor != "sqlite":
        return found.order_by(*terms)
    keys = list(found.order_by("-pk").values_list("pk", flat=True)[: MAX_SORTED_CHOICES + 1])
    if len(keys) > MAX_SORTED_CHOICES:
        return found.filter(pk__gt=keys[-1]).order_by("-pk")
    # By their ids, so that a search does not read the whole table again.
    return found.filter(pk__in=keys).order_by(*terms)
