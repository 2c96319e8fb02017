"""The tag that makes an entity's list editable and live."""

from typing import Any

from django import template

register = template.Library()


@register.inclusion_tag("dynmodel/cells/script.html", takes_context=True)
def cell_script(context: template.RequestContext, changelist: Any) -> dict[str, Any]:
    """A pop-up is only for picking a record."""
    screens = changelist.model_admin
    return {"settings": None if changelist.is_popup else screens.cell_settings(context.request, changelist)}
