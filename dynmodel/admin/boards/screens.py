"""The routes of a board. A move and its undo answer `{done, message}`, since a refusal is an ordinary outcome."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from dynmodel.admin.boards.columns import BoardPage
from dynmodel.admin.changes.offers import may_undo, obstacle
from dynmodel.admin.listing.address import BadAddressError
from dynmodel.admin.screens import access_of
from dynmodel.admin.tabs import BOARD, TabScreens
from dynmodel.errors import BusyError, ConflictError, DynmodelError, NotFoundError, PermissionDeniedError
from dynmodel.records.boards import Board
from dynmodel.records.changelog.change_sets import pending_kinds
from dynmodel.records.constraints import in_words
from dynmodel.records.door import door_transaction
from dynmodel.records.undo import undo
from dynmodel.records.wording.labels import grouped


class BoardScreens(TabScreens):
    def get_urls(self) -> list[URLPattern]:
        routes: list[tuple[str, Any, str]] = [
            ("board/", require_safe(self.board_view), BOARD),
            ("board/counts/", require_safe(self.board_counts_view), "board_counts"),
            ("board/move/", require_POST(self.board_move_view), "board_move"),
            ("board/undo/", require_POST(self.board_undo_view), "board_undo"),
        ]
        prefix, guard = f"{self.opts.app_label}_{self.opts.model_name}", self.admin_site.admin_view
        return [
            *(path(route, guard(view), name=f"{prefix}_{name}") for route, view, name in routes),
            *super().get_urls(),
        ]

    def board_view(self, request: HttpRequest) -> HttpResponse:
        try:
            tab = self.open_tab(request, BOARD)
            return tab.respond(BoardPage(tab).context())
        except BadAddressError as error:
            return self.refuse_address(request, error)

    def board_counts_view(self, request: HttpRequest) -> HttpResponse:
        try:
            counts = BoardPage(self.open_tab(request, BOARD)).counts()
        except BadAddressError as error:
            return self.refuse_address(request, error)
        return JsonResponse({column.key: grouped(count) for column, count in counts.items()})

    def board_move_view(self, request: HttpRequest) -> HttpResponse:
        record, source, target = (request.POST.get(name, "") for name in ("record", "source", "target"))
        try:
            with door_transaction(request.user, "admin") as write:
                message = self._board_to_change(request).move(write, record, source, target)
        except DynmodelError as error:
            return self._refusal(request, error)
        change_set = write.change_set if may_undo(access_of(request), write.change_set) else None
        return JsonResponse({"done": True, "message": message, "change_set": change_set})

    def board_undo_view(self, request: HttpRequest) -> HttpResponse:
        try:
            with door_transaction(request.user, "admin") as write:
                change_set = _change_set(request.POST.get("change_set", ""))
                if reason := obstacle(write.access, pending_kinds(write.state, change_set)):
                    raise PermissionDeniedError(reason)
                notes = undo(write, change_set).notes
        except DynmodelError as error:
            return self._refusal(request, error)
        return JsonResponse({"done": True, "message": " ".join([_("The move is undone."), *notes])})

    def _board_to_change(self, request: HttpRequest) -> Board:
        if not (self.may(request, "view") and self.may(request, "change")):
            raise PermissionDeniedError(_("You may not change these records here."))
        field = self.tab_field(request, BOARD)
        board = Board(access_of(request), self.entity_class, field) if field else None
        if board is None or board.basis != request.POST.get("basis"):
            raise ConflictError(_("The model has changed, and this board with it."))
        if not self._takes_input(request, board.by):
            raise PermissionDeniedError(_("You may not change “%s” here.") % board.by.field.verbose_name)
        return board

    def _refusal(self, request: HttpRequest, error: DynmodelError) -> HttpResponse:
        if isinstance(error, BusyError):
            # The middleware tries again after a deadlock.
            raise error
        fields, access = self.entity_class.fields, access_of(request)
        problems = [(fields.get(name), text) for name, texts in (error.fields or {}).items() for text in texts]
        message = " ".join(in_words(each, access) for each in problems) or error.message
        return JsonResponse({"done": False, "message": message})


def _change_set(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise NotFoundError(_("There is no such move.")) from None
