"""Saving, renaming, deleting and proposing a personal view."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from dynmodel.admin.listing.address import VIEW, BadAddressError, find_view, own_views
from dynmodel.admin.listing.filtering.conditions import all_of
from dynmodel.admin.listing.saved.proposals import builder_url
from dynmodel.admin.listing.saved.renames import as_current
from dynmodel.admin.listing.screens import ListScreens
from dynmodel.admin.listing.side_filters import side_formulas
from dynmodel.admin.screens import access_of
from dynmodel.errors import DynmodelError, InvalidArgumentError
from dynmodel.http.gate import can_manage_model
from dynmodel.records.querying.where import narrow
from dynmodel.storage.personal_views import MAX_LABEL_LENGTH, PersonalView

MAX_VIEWS = 50


class SavedViewScreens(ListScreens):
    def get_urls(self) -> list[Any]:
        return [
            self._form_route("views/save/", self.save_view, "save_view"),
            self._form_route("views/<int:key>/rename/", self.rename_view, "rename_view"),
            self._form_route("views/<int:key>/forget/", self.forget_view, "forget_view"),
            self._form_route("views/<int:key>/propose/", self.propose_view, "propose_view"),
            self.route("views/<int:key>/close/", require_POST(self.close_proposal), "close_proposal"),
            *super().get_urls(),
        ]

    def _form_route(self, route: str, act: Callable[..., str], name: str) -> Any:
        """`act` gives the address to go on to. After a refusal, the list comes back as the form's address has it."""

        def view(request: HttpRequest, **arguments: Any) -> HttpResponse:
            if not self.may(request, "view"):
                raise PermissionDenied
            try:
                return redirect(act(request, **arguments))
            except BadAddressError as error:
                return self.refuse_address(request, error)
            except DynmodelError as error:
                messages.error(request, error.message.removeprefix("where: "))
                return redirect(f"{self.list_url()}?{request.GET.urlencode()}")

        return self.route(route, require_POST(view), name)

    def save_view(self, request: HttpRequest) -> str:
        access, selection, label = access_of(request), self.selection(request), _label(request)
        try:
            where = all_of([*selection.address.formulas, *side_formulas(self.entity_class, access, request.GET)])
        except ValueError as error:
            raise InvalidArgumentError(_("A filter's value cannot be saved. %s") % error) from None
        # Each part has been checked, but together they may be too long.
        narrow(access.rows(self.entity_class), self.entity_class, access, where)
        if own_views(access, self.entity_class).exclude(label=label).count() >= MAX_VIEWS:
            raise InvalidArgumentError(_("You may have %d views of one list. Delete one first.") % MAX_VIEWS)
        choices = {
            "where": where,
            "columns": selection.address.columns,
            "ordering": selection.chosen_ordering,
            "group_by": selection.address.group_by,
            "search": selection.query,
        }
        stored, is_new = PersonalView.objects.update_or_create(
            user=access.user,
            entity=self.entity_class.entity.uid,
            label=label,
            defaults={"version_id": str(access.state.version_id), "choices": choices, "is_proposed": False},
        )
        done = _("The view “%s” was saved. Only you see it.") if is_new else _("The view “%s” was updated.")
        messages.success(request, done % label)
        return self._address_of(stored)

    def rename_view(self, request: HttpRequest, key: int) -> str:
        stored = find_view(access_of(request), self.entity_class, str(key))
        stored.label = _label(request)
        try:
            with transaction.atomic():
                stored.save(update_fields=["label"])
        except IntegrityError:
            raise InvalidArgumentError(_("You already have a view called “%s”.") % stored.label) from None
        messages.success(request, _("The view is now called “%s”.") % stored.label)
        return self._address_of(stored)

    def forget_view(self, request: HttpRequest, key: int) -> str:
        stored = find_view(access_of(request), self.entity_class, str(key))
        stored.delete()
        messages.success(request, _("The view “%s” was deleted. Its records are unchanged.") % stored.label)
        return self.list_url()

    def propose_view(self, request: HttpRequest, key: int) -> str:
        access = access_of(request)
        stored = find_view(access, self.entity_class, str(key))
        if (builder := builder_url()) is None:
            raise InvalidArgumentError(_("This site has no builder to propose a view in."))
        if stored.choices["search"]:
            raise InvalidArgumentError(
                _("A view for everybody cannot hold a search. Use a filter in its place, and save the view again.")
            )
        where = as_current(stored, self.entity_class, access.state).view.where
        narrow(access.rows(self.entity_class), self.entity_class, access, where)
        stored.is_proposed = True
        stored.save(update_fields=["is_proposed"])
        if can_manage_model(request.user):
            return f"{builder}?proposed_view={stored.pk}"
        done = _("“%s” now waits in the builder. Everybody gets it once somebody who manages the model publishes it.")
        messages.success(request, done % stored.label)
        return self._address_of(stored)

    def close_proposal(self, request: HttpRequest, key: int) -> HttpResponse:
        """The builder has taken it up or declined it. Its owner keeps the view."""
        if not can_manage_model(request.user):
            raise PermissionDenied
        PersonalView.objects.filter(pk=key, entity=self.entity_class.entity.uid).update(is_proposed=False)
        return JsonResponse({})

    def _address_of(self, stored: PersonalView) -> str:
        return f"{self.list_url()}?{VIEW}={stored.pk}"


def _label(request: HttpRequest) -> str:
    try:
        return str(forms.CharField(max_length=MAX_LABEL_LENGTH).clean(" ".join(request.POST.get("label", "").split())))
    except ValidationError:
        raise InvalidArgumentError(_("Give the view a name of at most %d characters.") % MAX_LABEL_LENGTH) from None
