"""Who is calling, and whether they may work on the model."""

from typing import Any

from knox.auth import TokenAuthentication as KnoxAuthentication
from knox.crypto import hash_token
from knox.settings import knox_settings
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request
from rest_framework.views import APIView

from dynmodel.errors import PermissionDeniedError
from dynmodel.http.credentials import presented_token
from dynmodel.tokens.last_use import note_use
from dynmodel.tokens.scopes import ENTITIES_REFUSAL, is_read_only, require_writable, scope_of
from dynmodel.tokens.store import find_tokens

MANAGE_PERMISSION = "dynmodel.manage_model"
REFUSAL = f"This needs a superuser, or the permission {MANAGE_PERMISSION}."


def can_manage_model(user: Any) -> bool:
    """Never with a scoped token."""
    return not is_read_only(user) and can_read_model(user)


def can_read_model(user: Any) -> bool:
    """As `can_manage_model`, but also with a read-only token.

    Not with a token for some entities, since findings, conversations and runs quote the records of all.
    """
    # A host's REST_FRAMEWORK may make a stranger None.
    return bool(user and user.is_authenticated and scope_of(user).entities is None and user.has_perm(MANAGE_PERMISSION))


def model_refusal(user: Any) -> PermissionDeniedError:
    """For a user who fails `can_read_model`."""
    return PermissionDeniedError(REFUSAL if scope_of(user).entities is None else ENTITIES_REFUSAL)


def only_reads(request: Request, view: APIView) -> bool:
    return request.method in SAFE_METHODS or getattr(view, "action", None) in getattr(view, "reading_actions", ())


def require_scope(request: Request, view: APIView) -> None:
    """Refuses a scoped token whatever the view has not declared to be safe for it. See GatedViewSet."""
    if scope_of(request.user).entities is not None and not getattr(view, "checks_entities", False):
        raise PermissionDeniedError(ENTITIES_REFUSAL)
    if not only_reads(request, view):
        require_writable(request.user)


class CanManageModel(BasePermission):
    message = REFUSAL

    def has_permission(self, request: Request, view: APIView) -> bool:
        return (can_read_model if only_reads(request, view) else can_manage_model)(request.user)


class TokenAuthentication(KnoxAuthentication):  # type: ignore[misc]
    def authenticate(self, request: Request) -> Any:
        token = presented_token(request.headers.get("Authorization", ""))
        return None if token is None else self.authenticate_credentials(token.encode(errors="replace"))

    def authenticate_credentials(self, token: bytes) -> Any:
        digest = hash_token(token.decode())
        if (found := find_tokens([digest]).get(digest)) is None:
            raise AuthenticationFailed("Invalid token. It may have expired or been revoked.")
        signed_in = self.validate_user(found)
        # A project may have Knox prolong the tokens that it hands out. Ours end on the day that was asked for.
        if knox_settings.AUTO_REFRESH and found.expiry and found.details_scope is None:
            self.renew_token(found)
        note_use(found.digest)
        return signed_in
