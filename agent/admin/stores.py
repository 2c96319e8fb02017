import json

from django.contrib import admin
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from agent.graph.models import StoreEntry
from dynmodel.admin.formats import preformatted
from dynmodel.admin.readonly import ReadOnlyAdmin


@admin.register(StoreEntry)
class StoreEntryAdmin(ReadOnlyAdmin):
    list_display = ("store", "key", "summary")
    list_display_links = ("key",)
    list_filter = ("store",)
    search_fields = ("key",)
    ordering = ("store", "key")
    fields = ("store", "key", "text")

    @admin.display(description=_("value"))
    def summary(self, entry: StoreEntry) -> str:
        return Truncator(json.dumps(entry.value, ensure_ascii=False)[:200]).chars(120)

    @admin.display(description=_("value"))
    def text(self, entry: StoreEntry) -> str:
        return preformatted(entry.value)
