from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.storage.models import Version


@admin.register(Version)
class VersionAdmin(ReadOnlyAdmin):
    change_form_template = "dynmodel/version_form.html"
    list_display = ("__str__", "created_date", "author_name", "summary")
    fields = ("id", "created_date", "author_name", "restores", "change_list", "text")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).defer("document")

    @admin.display(description=_("changes"))
    def summary(self, version: Version) -> str:
        return Truncator("; ".join(change["message"] for change in version.changes[:5])).chars(140)

    @admin.display(description=_("changes"))
    def change_list(self, version: Version) -> str:
        return format_html_join("", "<div>{}</div>", ((change["message"],) for change in version.changes))

    @admin.display(description=_("document"))
    def text(self, version: Version) -> str:
        return format_html("<pre>{}</pre>", version.content)
