"""What publishes have set aside, and the page that purges it."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.errors import DynmodelError, NotFoundError
from dynmodel.http.paging import DEFAULT_SIZE
from dynmodel.publishing import ConfirmationRequiredError, list_retired, purge
from dynmodel.publishing.consent import accepted_rows, parse_confirmation


def retired_page(frame: ReadOnlyAdmin, request: HttpRequest) -> HttpResponse:
    chosen, error = [parse_confirmation(each) for each in request.POST.getlist("item")], None
    if chosen and request.POST.get("understood"):
        try:
            count = len(purge(chosen))
            messages.success(request, ngettext("%d item was purged.", "%d items were purged.", count) % count)
        except ConfirmationRequiredError:
            error = _("There is more to purge than you were shown, so nothing was purged. This is what there is now.")
        except NotFoundError:
            messages.error(request, _("The retired data has changed since you chose, so nothing was purged now."))
        except DynmodelError as refusal:
            messages.error(request, refusal.message)
        if not error:
            return redirect(request.path)
    items, ids = list_retired(), accepted_rows(chosen)
    if doomed := [each for each in items if each.id in ids]:
        title = _("Purge for good?")
        return frame.page(request, "dynmodel/versions/purge.html", title, is_list=True, items=doomed, error=error)
    if request.method == "POST":
        messages.warning(request, _("Select what to purge."))
    page = Paginator(items, DEFAULT_SIZE).get_page(request.GET.get("page"))
    return frame.page(request, "dynmodel/versions/retired.html", _("Retired data"), is_list=True, items=page)
