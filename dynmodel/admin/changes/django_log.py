"""Django's own log of admin actions. Its entries hold names for anyone to read, so ours get none and none is shown."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from django.apps import apps
from django.contrib.admin.models import ADDITION, CHANGE, DELETION, LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import translation
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.admin.changes.pages import entity_url
from dynmodel.admin.changes.rows import Row, own_headline
from dynmodel.admin.screens import access_of
from dynmodel.records.models import Change
from dynmodel.records.wording.changes import source_in_words
from dynmodel.records.wording.display import Names
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.classes.fields import APP_LABEL
from dynmodel.storage.state import ModelState

#: Stored entries are told from those of release 0.1.0 by this text, so it must not change.
_IN_CHANGE_LOG = "See the record's history."
#: One page of a list. The change log has them all.
MAX_ENTRIES = 100
_ACTIONS = {ADDITION: Change.Action.CREATE, CHANGE: Change.Action.UPDATE, DELETION: Change.Action.DELETE}


def log_action(request: HttpRequest, entity_class: EntityClass, keys: Iterable[int], flag: int) -> None:
    """Notes who did it and when, for Recent actions."""
    entry = partial(
        LogEntry,
        user_id=request.user.pk,
        content_type=ContentType.objects.get_for_model(entity_class.model, for_concrete_model=False),
        action_flag=flag,
        change_message=_IN_CHANGE_LOG,
    )
    label = capfirst(entity_class.model._meta.verbose_name)
    entries = [entry(object_id=str(key), object_repr=f"{label} {key}"[-200:]) for key in islice(keys, MAX_ENTRIES)]
    if len(entries) == 1:
        entries[0].save()  # As Django does, so that a project's `post_save` receiver hears of it.
    else:
        LogEntry.objects.bulk_create(entries)


def earlier_entries(entity_class: EntityClass, key: int) -> QuerySet[LogEntry]:
    """What Django noted about a record before there was a change log, newest first."""
    options = entity_class.model._meta
    entries = LogEntry.objects.filter(
        content_type__app_label=options.app_label, content_type__model=options.model_name, object_id=str(key)
    )
    # Django has no index on `object_id`, so without this bound each later save would slow every history down.
    first_later = LogEntry.objects.filter(change_message=_IN_CHANGE_LOG).order_by("id").values_list("id", flat=True)
    if (bound := first_later.first()) is not None:
        entries = entries.filter(id__lt=bound)
    return entries.select_related("user").order_by("-action_time", "-id")


def earlier_row(entry: LogEntry) -> Row:
    headline = own_headline(_ACTIONS.get(entry.action_flag, Change.Action.UPDATE))
    details = [_("The details were not kept.")]
    return Row(entry.action_time, entry.user.get_username(), source_in_words("admin"), headline, details=details)


def without_entities(message: Any, state: ModelState) -> Any:
    """A host record's change message, less what it says about inline records that are not of the project's models.

    An entity may have been renamed or removed since, so its present label would not find them all.
    """
    if not isinstance(message, list):
        return message
    with translation.override(None):
        own = {str(model._meta.verbose_name) for model in apps.get_models()}
        own -= {str(each.model._meta.verbose_name) for each in state.classes.values()}

    def is_kept(part: Any) -> bool:
        details = part.values() if isinstance(part, dict) else ()
        return all(each["name"] in own for each in details if isinstance(each, dict) and "name" in each)

    kept = list(filter(is_kept, message))
    return kept if len(kept) == len(message) else [*kept, {"changed": {"fields": ["related records"]}}]


def hide_entities(entries: Iterable[Any], state: ModelState) -> None:
    """Changes the entries in memory only."""
    for entry in entries:
        try:
            message = json.loads(entry.change_message)
        except ValueError:
            continue
        if isinstance(message, list):
            entry.change_message = json.dumps(without_entities(message, state))


@dataclass(frozen=True)
class RecentActions:
    """Stands in for the entries that Django's `get_admin_log` tag filters and slices, and names each record anew."""

    request: HttpRequest
    entries: QuerySet[LogEntry]

    def filter(self, *args: Any, **lookups: Any) -> "RecentActions":
        return replace(self, entries=self.entries.filter(*args, **lookups))

    def __iter__(self) -> Iterator[LogEntry]:
        return iter(self[:])

    def __getitem__(self, part: slice) -> list[LogEntry]:
        access, entries = access_of(self.request), list(self.entries[part])
        classes = {each.model._meta.model_name: each for each in access.state.classes.values()}
        ours = [
            (entry, classes.get(entry.content_type.model), int(str(entry.object_id)))
            for entry in entries
            if entry.content_type and entry.content_type.app_label == APP_LABEL
        ]
        names = Names(access, [(owner.entity.uid, key) for _entry, owner, key in ours if owner])
        hide_entities(entries, access.state)
        for entry, owner, key in ours:
            entry.object_repr = names.of(owner.entity.uid, key) if owner else f"{_('Record')} {key}"
            entry.change_message = ""
            may_view = owner and access.may("view", owner.entity) and access.seen_among(owner, [key])
            vars(entry)["get_admin_url"] = (
                partial(entity_url, self.request, owner, "change", key) if owner and may_view else lambda: None
            )
            # Django finds no model for an entity's content type, and would print the name of its table.
            entry.content_type = (
                ContentType(app_label=APP_LABEL, model=owner.model._meta.verbose_name) if owner else None
            )
        return entries
