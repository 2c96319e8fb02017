"""The personal views that wait in the builder for somebody who manages the model."""

from collections.abc import Iterator
from typing import Any

from django.urls import NoReverseMatch, reverse
from django.utils.translation import gettext as _

from dynmodel.admin.listing.saved.renames import as_current
from dynmodel.errors import DynmodelError
from dynmodel.records.users import user_name
from dynmodel.schema.operations.views import SetSavedView
from dynmodel.storage.personal_views import PersonalView
from dynmodel.storage.state import ModelState

#: The others come up as these are dealt with.
MAX_SHOWN = 10


def builder_url() -> str | None:
    """None in a project that has left the agent out."""
    try:
        return reverse("admin:dynmodel_builder")
    except NoReverseMatch:
        return None


def proposals(state: ModelState, first: str | None = None) -> Iterator[dict[str, Any]]:
    """The oldest ones that fit the live model, and the one whose id is `first`."""
    waiting = PersonalView.objects.filter(is_proposed=True).select_related("user").order_by("id")
    shown = 0
    for stored in sorted(waiting, key=lambda each: str(each.pk) != first):
        if shown == MAX_SHOWN or (entity_class := state.class_with(stored.entity)) is None:
            continue
        try:
            view = as_current(stored, entity_class, state).view
        except DynmodelError:
            continue
        shown += 1
        options, operation = entity_class.model._meta, SetSavedView(entity=entity_class.entity.name, view=view)
        names = {"user": user_name(stored.user), "label": stored.label, "list": options.verbose_name_plural}
        yield {
            "id": stored.pk,
            "text": _("%(user)s proposes the view “%(label)s” for the list of %(list)s.") % names,
            "operation": operation.model_dump(mode="json", exclude_none=True),
            "closeUrl": reverse(f"admin:{options.app_label}_{options.model_name}_close_proposal", args=[stored.pk]),
        }
