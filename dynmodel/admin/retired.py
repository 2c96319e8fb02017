"""What publishes have set aside, and the page that purges it."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.errors import DynmodelError
from dynmodel.http.paging import DEFAULT_SIZE
from dynmodel.publishing import list_retired, purge


def retired_page(frame: ReadOnlyAdmin, request: HttpRequest) -> HttpResponse:
    chosen = request.POST.getlist("item")
    if chosen and request.POST.get("understood"):
        try:
            count = len(purge(chosen))
            messages.success(request, ngettext("%d item was purged.", "%d items were purged.", count) % count)
        except DynmodelError as error:
            messages.error(request, error.message)
        return redirect(request.path)
    items = list_retired()
    if doomed := [each for each in items if each.id in chosen]:
        return frame.page(request, "dynmodel/versions/purge.html", _("Purge for good?"), is_list=True, items=doomed)
    if request.method == "POST":
        messages.warning(request, _("Select what to purge."))
    page = Paginator(items, DEFAULT_SIZE).get_page(request.GET.get("page"))
    return frame.page(request, "dynmodel/versions/retired.html", _("Retired data"), is_list=True, items=page)
