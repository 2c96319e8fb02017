from typing import Any

from django import template
from django.apps import apps
from django.utils.html import format_html_join

register = template.Library()


@register.inclusion_tag("dynmodel/notices.html", takes_context=True)
def notices(context: template.RequestContext) -> dict[str, Any]:
    """What needs this user's attention. An app gives sentences and addresses with `AppConfig.dynmodel_notices`."""
    sources = [config.dynmodel_notices for config in apps.get_app_configs() if hasattr(config, "dynmodel_notices")]
    return {"notices": [each for source in sources for each in source(context.request)]}


@register.simple_tag(takes_context=True)
def record_panels(context: template.RequestContext, entity_uid: str, key: int) -> str:
    """What waits on one record. An app gives safe HTML with `AppConfig.dynmodel_record_panels`."""
    sources = [
        each.dynmodel_record_panels for each in apps.get_app_configs() if hasattr(each, "dynmodel_record_panels")
    ]
    return format_html_join(
        "", "{}", ((panel,) for source in sources for panel in source(context.request, entity_uid, key))
    )
