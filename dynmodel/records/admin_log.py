"""Django's own log of what was done in the admin. It names records, so erasing and purging must reach it."""

import json
from typing import Any

from django.apps import apps
from django.db.models import QuerySet

from dynmodel.storage.catalogue import TABLE_PREFIX
from dynmodel.storage.classes.fields import APP_LABEL


def admin_entries(table: str, **filters: Any) -> list[QuerySet[Any]]:
    """The entries about the records in an entity's table: one queryset, or none in a project with no admin."""
    if not apps.is_installed("django.contrib.admin"):
        return []
    about = {"content_type__app_label": APP_LABEL, "content_type__model": table.removeprefix(TABLE_PREFIX).lower()}
    return [apps.get_model("admin", "LogEntry").objects.filter(**about, **filters)]


def drop_inline_names(entries: QuerySet[Any]) -> None:
    """Django names an inline record in its parent's entry, with no id to tell it from the others."""
    for entry in entries.filter(change_message__startswith="[{", change_message__contains='"object"'):
        parts = json.loads(entry.change_message)
        for details in (details for part in parts for details in part.values() if "object" in details):
            details["object"] = ""
        entries.filter(pk=entry.pk).update(change_message=json.dumps(parts))
