"""One related list: its heading, its links, a page of its rows and its totals."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.admin.changes.pages import entity_url
from dynmodel.admin.listing.address import WHERE
from dynmodel.admin.listing.totals import list_totals, totalled_fields
from dynmodel.admin.lists import column_names
from dynmodel.admin.related.adding import add_query
from dynmodel.admin.sorting import alphabetical
from dynmodel.admin.values import list_column, record_name, record_url, records_showing
from dynmodel.admin.values.drawing import EMPTY
from dynmodel.records.referrers import MAX_SORTED, Referrers
from dynmodel.records.rules.locked import lock_of
from dynmodel.records.wording.labels import counted_records, grouped, in_sentence
from dynmodel.storage.classes.entity_class import EntityClass, Record

PAGE_SIZE = 10


class Page(NamedTuple):
    number: int
    #: Each cell with whether it is a number.
    rows: list[list[tuple[bool, SafeString]]]
    has_next: bool

    @property
    def span(self) -> tuple[str, str]:
        """The places of its first and last row."""
        before = (self.number - 1) * PAGE_SIZE
        return grouped(before + 1), grouped(before + len(self.rows))


@dataclass
class RelatedList:
    request: HttpRequest
    #: The entity of the record whose page it is on.
    target: EntityClass
    referrers: Referrers
    #: That of the entity whose records are listed.
    model_admin: Any
    page: Page | None = None

    def __post_init__(self) -> None:
        self.access, self.entity_class = self.referrers.access, self.referrers.entity_class
        self.link, self.options = self.referrers.link, self.entity_class.model._meta
        #: It outlasts a rename, so an open page goes on working.
        self.slug = f"{self.entity_class.entity.uid}-{self.link.attribute.uid}"
        # Every row would repeat the record's own name.
        repeated = None if self.link.is_many else self.link.attribute.name
        self.names = [name for name in column_names(self.entity_class, self.access) if name != repeated] or ["id"]
        self.columns = [list_column(self.access, self.entity_class, name) for name in self.names]
        self.totalled = totalled_fields(self.access, self.entity_class, self.names)

    @property
    def title(self) -> str:
        """Such as "Invoices", or "Customers (support rep)" where the link has a meaning of its own."""
        plural, label = capfirst(self.options.verbose_name_plural), str(self.link.field.verbose_name)
        target = self.target.model._meta
        is_plain = label.casefold() in (str(target.verbose_name).casefold(), str(target.verbose_name_plural).casefold())
        return str(plural) if is_plain else f"{plural} ({in_sentence(label)})"

    @property
    def record_label(self) -> str:
        return in_sentence(self.options.verbose_name)

    @property
    def column_headings(self) -> list[dict[str, Any]]:
        """A template would call the columns themselves."""
        return [
            {"name": each.attribute_name, "label": each.short_description, "is_number": each.is_number}
            for each in self.columns
        ]

    @property
    def is_sorted(self) -> bool:
        return self.referrers.count is not None

    @property
    def count(self) -> str:
        if (count := self.referrers.count) is None:
            return _("more than %s") % counted_records(self.entity_class, MAX_SORTED)
        return counted_records(self.entity_class, count)

    @property
    def url(self) -> str:
        return entity_url(self.request, self.target, "related", self.referrers.key, self.slug)

    @property
    def totals_url(self) -> str | None:
        """None if the page says all that there is to say."""
        count = self.referrers.count
        return f"{self.url}totals/" if count is None or (count and self.totalled) else None

    @property
    def list_url(self) -> str:
        query = urlencode({WHERE: self.referrers.formula})
        return f"{entity_url(self.request, self.entity_class, 'changelist')}?{query}"

    @property
    def add_url(self) -> str | None:
        attribute = self.link.attribute
        if (
            not (self.model_admin.has_add_permission(self.request) and self.access.may_edit(self.link))
            or attribute.name in self.entity_class.entity.views.form.read_only
            or (attribute.unique and self.referrers.count)
            or (attribute.inline and lock_of(self.access, self.target, self.referrers.key))
        ):
            return None
        return f"{entity_url(self.request, self.entity_class, 'add')}?{add_query(self.link, self.referrers.key)}"

    def load(self, number: int) -> None:
        """Reads a page in a fixed number of queries. One past the end gives the last, since records may have gone."""
        if (count := self.referrers.count) is not None:
            number = max(min(number, -(-count // PAGE_SIZE)), 1)
        ordering = alphabetical(self.model_admin.get_ordering(self.request), self.entity_class.model, self.entity_class)
        start = (number - 1) * PAGE_SIZE
        keys = self.referrers.keys(ordering, start, start + PAGE_SIZE + 1)
        if not keys and number > 1:
            self.load(1)
            return
        fields = [each.field for each in self.columns if each.field]
        found = records_showing(self.access, self.entity_class, fields).in_bulk(keys[:PAGE_SIZE])
        self.page = Page(number, [self._cells(found[key]) for key in keys if key in found], len(keys) > PAGE_SIZE)

    def totals(self) -> dict[str, Any]:
        """The count and the sums of all its records."""
        return dict(list_totals(self.access, self.entity_class, self.referrers.rows(), self.totalled, None, ())["all"])

    def _cells(self, record: Record) -> list[tuple[bool, SafeString]]:
        """As in the list, the first column and the record's name open the record."""
        cells = []
        for column in self.columns:
            is_first = column is self.columns[0]
            opens = is_first or column.field in self.entity_class.name_fields
            content = column(record, links=not opens)
            if is_first or (opens and content is not EMPTY):
                text = record_name(self.access, record) if content is EMPTY else content
                content = format_html('<a class="value-link" href="{}">{}</a>', record_url(record), text)
            cells.append((column.is_number, content))
        return cells
