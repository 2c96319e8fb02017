"""What a caller signed in with, kept so that a stream can ask again long after its request."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.http import parse_cookie
from knox.crypto import hash_token
from knox.settings import knox_settings

from dynmodel.errors import DynmodelError
from dynmodel.tokens.last_use import note_use
from dynmodel.tokens.store import find_tokens


class NotAuthenticatedError(DynmodelError):
    code = "NOT_AUTHENTICATED"


class PermissionDeniedError(DynmodelError):
    code = "PERMISSION_DENIED"


def presented_token(authorization: str) -> str | None:
    """The token in an Authorization header: after `Token` or `Bearer`, or by itself, as people paste it.

    None for no header or another scheme, such as the Basic sign-in of a proxy. Only then does the cookie count.
    """
    match authorization.split():
        case [scheme, *rest] if scheme.lower() in (knox_settings.AUTH_HEADER_PREFIX.lower(), "bearer"):
            return " ".join(rest)
        case [token]:
            return token
    return None


@dataclass(frozen=True, kw_only=True, repr=False)
class Credential:
    token_digest: str | None = None
    session_key: str | None = None

    @classmethod
    def from_headers(cls, headers: Mapping[str, str]) -> "Credential":
        """The token, or else the session's cookie, as the API chooses. The names of `headers` are in lower case."""
        if (token := presented_token(headers.get("authorization", ""))) is not None:
            return cls(token_digest=hash_token(token))
        key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME, "")
        return cls(session_key=key if key.isprintable() else None)

    def user(self) -> Any:
        """None unless it holds. The user of a token carries its scope."""
        return users_of([self]).get(self)


def users_of(credentials: Collection[Credential]) -> dict[Credential, Any]:
    """The active user of each credential that still holds. All the tokens take one query, and no row is written."""
    tokens = find_tokens([each.token_digest for each in credentials if each.token_digest])
    for token in (each for each in tokens.values() if each.user.is_active):
        note_use(token.digest)
    found = {Credential(token_digest=digest): token.user for digest, token in tokens.items()}
    found |= {each: _session_user(each.session_key) for each in credentials if each.session_key}
    return {credential: user for credential, user in found.items() if user.is_active}


class _SessionCopy(dict[str, Any]):
    """Django ends or renames a session as it checks it, and from here no new cookie would reach the browser."""

    def flush(self) -> None:
        pass

    def cycle_key(self) -> None:
        pass


def _session_user(key: str) -> Any:
    stored = import_module(settings.SESSION_ENGINE).SessionStore(key)
    request: Any = SimpleNamespace(session=_SessionCopy(stored.items()))
    return auth.get_user(request)
