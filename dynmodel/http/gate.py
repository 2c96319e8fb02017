"""Who is calling, and whether they may work on the model."""

from contextlib import suppress
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from knox.auth import TokenAuthentication as KnoxAuthentication
from knox.crypto import hash_token
from knox.models import get_token_model
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.views import APIView

from dynmodel.http.credentials import presented_token

MANAGE_PERMISSION = "dynmodel.manage_model"
REFUSAL = f"This needs a superuser, or the permission {MANAGE_PERMISSION}."


def can_manage_model(user: Any) -> bool:
    # A host's REST_FRAMEWORK may make a stranger None.
    return bool(user and user.is_authenticated and user.has_perm(MANAGE_PERMISSION))


class CanManageModel(BasePermission):
    message = REFUSAL

    def has_permission(self, request: Request, view: APIView) -> bool:
        return can_manage_model(request.user)


class TokenAuthentication(KnoxAuthentication):  # type: ignore[misc]
    def authenticate(self, request: Request) -> Any:
        token = presented_token(request.headers.get("Authorization", ""))
        return None if token is None else self.authenticate_credentials(token.encode(errors="replace"))

    def authenticate_credentials(self, token: bytes) -> Any:
        # Knox would hand any bytes to the UTF-8 decoder and then to the database.
        if not token.isalnum():
            raise AuthenticationFailed("Invalid token.")
        # Knox would also go through the user's other tokens, which is needed only where tokens expire.
        with suppress(ObjectDoesNotExist):
            found = get_token_model().objects.select_related("user").get(digest=hash_token(token.decode()))
            if found.expiry is None:
                return self.validate_user(found)
        return super().authenticate_credentials(token)
