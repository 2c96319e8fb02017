"""A record's form that is sent after its sign-in has ended. Nothing is saved, and its user gets the form back."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.utils.translation import gettext as _

from dynmodel.admin.kept_input import OWNER_INPUT, ParkedForm, owner_of


def respond_to_owner(request: HttpRequest, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Calls `respond`, unless the form is sent without the sign-in under which it was opened."""
    is_own_page = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    is_form = OWNER_INPUT in request.POST and "csrfmiddlewaretoken" in request.POST
    if not (is_own_page and is_form) or (owner := owner_of(request)) is None:
        return respond()
    if owner.pk == request.user.pk:
        response = respond()
        # Signing in again, as in another tab, gives the browser a new CSRF secret.
        if response.status_code != 403 or getattr(request, "csrf_processing_done", False):
            return response
    parked = ParkedForm.park(request, owner)
    if not request.user.is_authenticated:
        text = _("Your sign-in has ended, so nothing is saved yet. Sign in again to get the form back with your input.")
        messages.warning(request, text, fail_silently=True)
    return HttpResponseRedirect(parked.url(request))
