"""Two people have changed one field. The second is shown both values, and chooses."""

from typing import Any

from django.core.files import File
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from dynmodel.records.access import Access
from dynmodel.records.models import Change
from dynmodel.records.wording.display import link_names
from dynmodel.records.wording.values import format_value
from dynmodel.schema.clock import moment_text
from dynmodel.storage.classes.entity_class import AttributeField

THEIRS = "theirs"


def choice_of_mine(stored: str) -> str:
    """It names the value that the user agrees to replace, so that a third edit is a new conflict."""
    return f"mine:{stored}"


def saved_by(change: Change | None, access: Access) -> str:
    """Who saved it and when, as far as the log says."""
    if change is None:
        return _("saved by somebody else")
    when = moment_text(change.occurred_at)
    if change.actor is None:
        return _("saved by a program on %(when)s") % {"when": when}
    if change.actor == access.user.get_username():
        return _("saved by you on %(when)s") % {"when": when}
    return _("saved by %(actor)s on %(when)s") % {"actor": change.actor, "when": when}


def conflict_question(
    input_name: str,
    field: AttributeField,
    access: Access,
    *,
    mine: Any,
    theirs: Any,
    stored: str,
    change: Change | None,
) -> str:
    """Markup for the field's error list, which every layout of the admin draws beside the field."""
    context = {
        "name": f"{input_name}-choice",
        "options": [
            (choice_of_mine(stored), _("Use mine"), _in_words(field, mine, access), ""),
            (THEIRS, _("Keep the saved one"), _in_words(field, theirs, access), saved_by(change, access)),
        ],
    }
    return render_to_string("dynmodel/conflict.html", context)


def _in_words(field: AttributeField, value: Any, access: Access) -> str:
    if isinstance(value, File) or field.attribute.type == "file":
        text = (value.name or "").rpartition("/")[2] if value else ""
    elif value is None:
        text = ""
    elif field.attribute.to:
        keys = [getattr(one, "pk", one) for one in (value if field.is_many else [value])]
        text = ", ".join(link_names(access, field, keys).values())
    elif field.attribute.type == "datetime":
        text = moment_text(value, seconds=True)
    else:
        text = format_value(field, value)
    return text or _("(empty)")
