"""Creates and revokes API tokens. Only a superuser sees other people's, or can make one for somebody else."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import get_permission_codename, get_user_model
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import NoReverseMatch, reverse
from django.utils.cache import add_never_cache_headers
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from knox.admin import AuthTokenAdmin
from knox.models import AuthToken

from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.admin.resubmission import acted
from dynmodel.http.gate import can_manage_model


def api_docs_url(request: HttpRequest) -> str | None:
    """Of Swagger UI, for those who may open it."""
    try:
        return reverse("dynmodel-api:docs") if can_manage_model(request.user) else None
    except NoReverseMatch:
        return None  # The project has the admin without the API.


class TokenForm(forms.Form):
    username = forms.CharField(label=_("User"), help_text=_("The token may do whatever this user may."))
    days = forms.IntegerField(
        label=_("Days until it expires"), required=False, min_value=1, max_value=3650, help_text=_("Empty for never.")
    )

    def clean_username(self) -> Any:
        users: Any = get_user_model()._default_manager
        user = users.filter(**{users.model.USERNAME_FIELD: self.cleaned_data["username"]}).first()
        if user is None or not user.is_active:
            raise forms.ValidationError(_("There is no active user of that name."))
        return user


class TokenAdmin(ReadOnlyAdmin):
    list_display = ("start", "user", "created", "expiry")
    list_display_links = None
    list_select_related = ("user",)
    search_fields = ("token_key", f"user__{get_user_model().USERNAME_FIELD}")
    ordering = ("-created",)
    actions = ("revoke",)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return can_manage_model(request.user) or request.user.has_perm("knox.add_authtoken")

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Django asks this for each token of a user who is about to be deleted. The list has Revoke instead."""
        users = get_user_model()._meta
        return obj is not None and request.user.has_perm(
            f"{users.app_label}.{get_permission_codename('delete', users)}"
        )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        tokens = super().get_queryset(request)
        return tokens if getattr(request.user, "is_superuser", False) else tokens.filter(user=request.user)

    @admin.display(description=_("token"))
    def start(self, token: Any) -> str:
        return f"{token.token_key[:8]}…"

    @admin.action(description=_("Revoke the selected tokens"))
    def revoke(self, request: HttpRequest, tokens: QuerySet[Any]) -> None:
        count = tokens.delete()[0]
        self.message_user(request, ngettext("%d token was revoked.", "%d tokens were revoked.", count) % count)

    def object_page(self, request: HttpRequest, token: Any) -> HttpResponse:
        return redirect("admin:knox_authtoken_changelist")

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        """The token is in this one answer, and in no message or cookie."""
        if not self.has_add_permission(request):
            raise PermissionDenied
        form, token = TokenForm(request.POST or None, initial={"username": request.user.get_username()}), None
        form.fields["username"].disabled = not getattr(request.user, "is_superuser", False)
        if form.is_valid():
            days = form.cleaned_data["days"]
            token = AuthToken.objects.create(form.cleaned_data["username"], expiry=days and timedelta(days=days))[1]
        response = self.page(
            request, "dynmodel/token.html", _("New API token"), form=form, token=token, docs=api_docs_url(request)
        )
        add_never_cache_headers(response)
        return acted(response) if token else response


# Knox's own screen lets anyone who may add a token make one for a superuser. A host's own screen is left alone.
if type(admin.site._registry.get(AuthToken)) is AuthTokenAdmin:
    admin.site.unregister(AuthToken)
    admin.site.register(AuthToken, TokenAdmin)
