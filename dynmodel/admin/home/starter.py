"""The home page's offer of the starter."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from dynmodel.admin.changes.pages import admin_url
from dynmodel.admin.screens import access_of
from dynmodel.admin.view_as import refuse_write
from dynmodel.errors import DynmodelError
from dynmodel.http.gate import can_manage_model
from dynmodel.starter import install_starter, is_empty


def offers_starter(request: HttpRequest) -> bool:
    return is_empty(access_of(request).state) and can_manage_model(request.user)


def starter_view(request: HttpRequest) -> HttpResponse:
    if not can_manage_model(request.user):
        raise PermissionDenied
    home = HttpResponseRedirect(admin_url(request, "index"))
    if request.method != "POST":
        return home
    if refusal := refuse_write(request):
        return refusal
    try:
        install_starter(request.user, author=request.user)
    except DynmodelError as error:
        messages.error(request, error.message)
        return home
    messages.success(request, _("The example is published. Its companies and bookings are made up."))
    if not getattr(request.user, "is_superuser", False):
        messages.info(request, _("Only the groups Managers and Sales see its records. Join one of them under Users."))
    return home
