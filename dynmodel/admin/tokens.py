"""Creates and revokes API tokens. Only a superuser sees other people's, or can make one for somebody else."""

from typing import Any, cast

from django import forms
from django.contrib import admin
from django.contrib.auth import get_permission_codename, get_user_model
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import NoReverseMatch, reverse
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from knox.admin import AuthTokenAdmin
from knox.models import AuthToken

from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.admin.resubmission import acted
from dynmodel.http.gate import can_manage_model
from dynmodel.records.access import Access
from dynmodel.schema.clock import moment_text
from dynmodel.schema.document import ACTIONS
from dynmodel.storage.state import current_state
from dynmodel.tokens.last_use import last_use
from dynmodel.tokens.scopes import TokenScope
from dynmodel.tokens.store import MAX_TOKEN_DAYS, MAX_TOKEN_NAME_LENGTH, create_token, stored_scope, with_details


def api_docs_url() -> str | None:
    """Of Swagger UI, which shows each user the routes that they may use."""
    try:
        return reverse("dynmodel-api:docs")
    except NoReverseMatch:
        return None  # The project has the admin without the API.


def scope_in_words(scope: TokenScope | None) -> str:
    if scope and scope.entities is None:
        return gettext("Read all that its user may") if scope.read_only else gettext("All that its user may")
    entities = [each for each in current_state().document.entities if scope and scope.includes(each.uid)]
    if not (scope and entities):
        return gettext("Nothing any more")
    pattern = gettext("Read %s") if scope.read_only else gettext("Read and write %s")
    return pattern % ", ".join(sorted(each.plural_in() for each in entities))


class TokenForm(forms.Form):
    name = forms.CharField(
        label=_("Name"), required=False, max_length=MAX_TOKEN_NAME_LENGTH, help_text=_("What the token is for.")
    )
    username = forms.CharField(label=_("User"), help_text=_("The token can do no more than this user."))
    days = forms.IntegerField(
        label=_("Days until it expires"),
        required=False,
        min_value=1,
        max_value=MAX_TOKEN_DAYS,
        help_text=_("Empty for never."),
    )
    read_only = forms.BooleanField(label=_("Read-only"), required=False, help_text=_("Every write is refused."))
    entities = forms.MultipleChoiceField(
        label=_("Only these records"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("With none ticked, it reaches all that its user does, including the data model."),
        error_messages={"invalid_choice": _("One of those that you ticked is no longer there. Choose again.")},
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST or None, initial={"username": request.user.get_username()})
        access, entities = Access(request.user, current_state()), cast(Any, self.fields["entities"])
        self.fields["username"].disabled = not access.user.is_superuser
        entities.choices = [
            (each.uid, each.plural_in())
            for each in access.state.document.entities
            if any(access.may(action, each) for action in ACTIONS)
        ]

    @property
    def scope(self) -> TokenScope:
        return TokenScope(
            read_only=self.cleaned_data["read_only"], entities=frozenset(self.cleaned_data["entities"]) or None
        )

    def clean_name(self) -> str:
        return " ".join(self.cleaned_data["name"].split())

    def clean_username(self) -> Any:
        users: Any = get_user_model()._default_manager
        user = users.filter(**{users.model.USERNAME_FIELD: self.cleaned_data["username"]}).first()
        if user is None or not user.is_active:
            raise forms.ValidationError(_("There is no active user of that name."))
        return user


class TokenAdmin(ReadOnlyAdmin):
    list_display = ("name", "start", "user", "scope", "created", "expires", "last_used")
    list_display_links = None
    list_select_related = ("user",)
    search_fields = ("details_name", "token_key", f"user__{get_user_model().USERNAME_FIELD}")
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
        tokens = with_details(super().get_queryset(request), "name", "scope")
        return tokens if getattr(request.user, "is_superuser", False) else tokens.filter(user=request.user)

    @admin.display(description=_("token"))
    def start(self, token: Any) -> str:
        return f"{token.token_key[:8]}…"

    @admin.display(description=_("name"), ordering="details_name")
    def name(self, token: Any) -> str | None:
        return token.details_name or None

    @admin.display(description=_("may do"))
    def scope(self, token: Any) -> str:
        return scope_in_words(stored_scope(token))

    @admin.display(description=_("expires"), ordering="expiry")
    def expires(self, token: Any) -> str:
        if token.expiry is None:
            return gettext("Never")
        moment = moment_text(token.expiry)
        return moment if token.expiry > timezone.now() else gettext("Expired: %s") % moment

    @admin.display(description=_("last used"))
    def last_used(self, token: Any) -> str | None:
        moment = last_use(token.digest)
        return moment_text(moment) if moment else None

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
        form, token, scope = TokenForm(request), None, None
        if form.is_valid():
            chosen, scope = form.cleaned_data, scope_in_words(form.scope)
            token = create_token(chosen["username"], name=chosen["name"], days=chosen["days"], scope=form.scope)
        response = self.page(
            request,
            "dynmodel/token.html",
            _("New API token"),
            form=form,
            token=token,
            scope=scope,
            docs=api_docs_url(),
        )
        add_never_cache_headers(response)
        return acted(response) if token else response


# Knox's own screen lets anyone who may add a token make one for a superuser. A host's own screen is left alone.
if type(admin.site._registry.get(AuthToken)) is AuthTokenAdmin:
    admin.site.unregister(AuthToken)
    admin.site.register(AuthToken, TokenAdmin)
