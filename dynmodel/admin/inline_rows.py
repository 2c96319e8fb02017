"""Draws each row of an inline with what the user may do to that record. Django decides once for all rows."""

from collections.abc import Iterator
from typing import Any

from django.contrib.admin.helpers import InlineAdminFormSet
from django.contrib.admin.utils import flatten_fieldsets


class RowsByGrant(InlineAdminFormSet):
    #: The fieldsets of a row that takes no input.
    shown_fieldsets: Any

    @classmethod
    def replacing(cls, rows: InlineAdminFormSet, shown_fieldsets: Any) -> "RowsByGrant":
        replacement = cls(rows.opts, rows.formset, rows.fieldsets)
        vars(replacement).update(vars(rows), shown_fieldsets=shown_fieldsets)
        return replacement

    def __iter__(self) -> Iterator[Any]:
        row: Any
        for row in super().__iter__():
            if row.form.is_read_only:
                row.fieldsets, row.readonly_fields = self.shown_fieldsets, flatten_fieldsets(self.shown_fieldsets)
            if row.original and not self.formset.may_delete(row.original):
                row.deletion_field = None
            yield row
