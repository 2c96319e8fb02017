"""One search across all the entities that the user may view.

Each entity takes a query of its own. So a page stops once it has found or taken enough, and offers to go on from there.
"""

import time
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlencode

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from dynmodel.admin.changes.pages import entity_url, list_crumb
from dynmodel.admin.home.frame import own_page, time_limit
from dynmodel.admin.lists import column_names
from dynmodel.admin.screens import access_of
from dynmodel.admin.values import record_name, records_showing, value_text
from dynmodel.errors import is_query_cancelled
from dynmodel.records.access import Access
from dynmodel.records.search import search
from dynmodel.storage.classes.entity_class import EntityClass

MAX_TEXT_LENGTH = 200
MAX_RECORDS = 5
MAX_ENTITIES = 20
#: For one entity's query, and before the page starts on no further entity.
MAX_SECONDS = 3
_DETAILS, _DETAIL_LENGTH = 4, 60


class Match(NamedTuple):
    name: str
    url: str
    details: list[str]


@dataclass
class Section:
    heading: str
    #: Of the entity's list, with the same search.
    url: str
    matches: list[Match] = field(default_factory=list)
    has_more: bool = False
    took_too_long: bool = False


def searched_entities(access: Access) -> list[EntityClass]:
    return [each for each in access.state.classes.values() if access.may("view", each.entity)]


def search_page(request: HttpRequest) -> HttpResponse:
    text, entities = request.GET.get("q", "").strip(), searched_entities(access_of(request))
    if len(text) > MAX_TEXT_LENGTH:
        problem = _("A search takes %d characters at most.") % MAX_TEXT_LENGTH
        return own_page(request, "home/search", _("Search"), text=text, problem=problem)
    start = next((at for at, each in enumerate(entities) if each.entity.name == request.GET.get("from")), 0)
    rest, sections, deadline = entities[start:] if text else [], list[Section](), time.monotonic() + MAX_SECONDS
    while rest:
        section = _search_entity(request, rest.pop(0), text)
        sections += [section] if section.matches or section.took_too_long else []
        if len(sections) == MAX_ENTITIES or time.monotonic() > deadline:
            break
    more = urlencode({"q": text, "from": rest[0].entity.name}) if rest else None
    context = {"text": text, "sections": sections, "more": more, "remaining": len(rest), "is_continued": start > 0}
    return own_page(request, "home/search", _("Search"), **context)


def _search_entity(request: HttpRequest, entity_class: EntityClass, text: str) -> Section:
    access, (heading, url) = access_of(request), list_crumb(request, entity_class)
    section = Section(heading, f"{url}?{urlencode({'q': text})}")
    try:
        with time_limit(MAX_SECONDS):
            found = search(access.rows(entity_class), entity_class, access, text, by_name=True).order_by("-pk")
            keys = list(found.values_list("pk", flat=True)[: MAX_RECORDS + 1])
            section.matches = _matches(request, entity_class, keys[:MAX_RECORDS]) if keys else []
            section.has_more = len(keys) > MAX_RECORDS
    except OperationalError as error:
        if not is_query_cancelled(error):
            raise
        section.took_too_long = True
    return section


def _matches(request: HttpRequest, entity_class: EntityClass, keys: list[int]) -> list[Match]:
    """The first columns of the list tell records of the same name apart."""
    access = access_of(request)
    columns = (entity_class.fields.get(name) for name in column_names(entity_class, access))
    fields = [each for each in columns if each and each not in entity_class.name_fields][:_DETAILS]
    return [
        Match(
            record_name(access, record),
            entity_url(request, entity_class, "change", record.pk),
            [
                f"{each.field.verbose_name}: {Truncator(text).chars(_DETAIL_LENGTH)}"
                for each in fields
                if (text := value_text(access, each, record))
            ],
        )
        for record in records_showing(access, entity_class, fields).filter(pk__in=keys).order_by("-pk")
    ]
