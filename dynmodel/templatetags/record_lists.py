"""Tags for what stands around the table of an entity's list."""

from typing import Any

from django import template
from django.http import HttpRequest

from dynmodel.admin.listing.changelist import ListPage
from dynmodel.admin.listing.saved.proposals import proposals
from dynmodel.admin.listing.toolbar import pager_context, toolbar_context
from dynmodel.admin.screens import access_of
from dynmodel.storage.classes.entity_class import Record

register = template.Library()
register.inclusion_tag("dynmodel/listing/toolbar.html", name="list_toolbar")(toolbar_context)
register.inclusion_tag("dynmodel/listing/pager.html", name="list_pager")(pager_context)


@register.inclusion_tag("dynmodel/listing/group.html")
def group_heading(page: ListPage, record: Record) -> dict[str, Any]:
    return {"cl": page, "heading": page.group_headings.get(record.pk)}


@register.simple_tag
def proposed_views(request: HttpRequest) -> list[dict[str, Any]]:
    """For the builder, which only those who manage the model can open."""
    return list(proposals(access_of(request).state, request.GET.get("proposed_view")))
