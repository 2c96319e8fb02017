"""Lets a superuser look at the data screens as another user sees them. Nothing can be written meanwhile."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.backends.django import Template
from django.template.response import SimpleTemplateResponse, TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from dynmodel.http.errors import text_page
from dynmodel.http.paging import MAX_SIZE
from dynmodel.records.access import Access
from dynmodel.records.users import by_username
from dynmodel.schema.document import Action, Entity
from dynmodel.storage.state import ModelState

_SESSION_KEY = "dynmodel_view_as"


class _OnlyLooking(Access):
    def limits(self, action: Action, entity: Entity) -> tuple[str, ...] | None:
        return super().limits(action, entity) if action == "view" else ()


def viewed_user(request: HttpRequest) -> Any:
    """The user whose view a superuser has chosen, or None."""
    if "dynmodel_viewed_user" not in (known := vars(request)):
        key = request.session.get(_SESSION_KEY) if getattr(request.user, "is_superuser", False) else None
        known["dynmodel_viewed_user"] = key and get_user_model()._default_manager.filter(pk=key).first()
    return known["dynmodel_viewed_user"]


def access_for(request: HttpRequest, state: ModelState) -> Access:
    return _OnlyLooking(user, state) if (user := viewed_user(request)) else Access(request.user, state)


def refuse_write(request: HttpRequest) -> HttpResponse | None:
    """For a form that may write records. It may have been opened before the view was changed."""
    if (user := viewed_user(request)) is None:
        return None
    message = _(
        "You are looking at the screens as %(user)s, so nothing was saved. "
        "Stop that in another tab, then reload this page to send it again."
    )
    return text_page(message % {"user": user.get_username()}, 403)


def add_banner(request: HttpRequest, response: SimpleTemplateResponse) -> None:
    """Puts a template around the page's own, so that it works whichever base the host's admin has."""
    if "dynmodel_site" in vars(request) and not response.is_rendered and (user := viewed_user(request)):
        page = response.resolve_template(response.template_name)
        if isinstance(page, Template):
            banner = {"dynmodel_viewed_page": page, "dynmodel_viewed_user": user.get_username()}
            response.context_data = {**(response.context_data or {}), **banner}
            response.template_name, response.using = "dynmodel/viewed_as.html", page.backend.name


class _UserForm(forms.Form):
    username = forms.CharField(label=_("User"), widget=forms.TextInput({"list": "usernames", "autocomplete": "off"}))

    def clean_username(self) -> Any:
        users = get_user_model()._default_manager
        if user := users.filter(**{users.model.USERNAME_FIELD: self.cleaned_data["username"]}).first():
            return user
        raise forms.ValidationError(_("No user has this name."))


def view_as_page(site: admin.AdminSite, request: HttpRequest) -> HttpResponse:
    if not getattr(request.user, "is_superuser", False):
        raise PermissionDenied
    if "stop" in request.POST:
        request.session.pop(_SESSION_KEY, None)
        messages.success(request, _("You see the screens as yourself again."))
        return HttpResponseRedirect(reverse("admin:index", current_app=site.name))
    form = _UserForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        user = form.cleaned_data["username"]
        request.session[_SESSION_KEY] = str(user.pk)
        if not (user.is_active and getattr(user, "is_staff", False)):
            messages.warning(request, _("This user cannot sign in to these screens at present."))
        return HttpResponseRedirect(reverse("admin:index", current_app=site.name))
    users = get_user_model()._default_manager.all()
    names = users.order_by(by_username()).values_list(users.model.USERNAME_FIELD, flat=True)[:MAX_SIZE]
    context = {**site.each_context(request), "title": _("View as another user"), "form": form, "usernames": names}
    return TemplateResponse(request, "dynmodel/view_as.html", context)
