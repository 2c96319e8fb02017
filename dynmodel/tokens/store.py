"""Makes and finds tokens. Each is a row of Knox's, so whatever deletes that row revokes the token.

A scoped token's row has a marked digest, which no hash equals. Knox's own authentication, which knows no scopes,
therefore refuses the token, and so do we if its details are lost.
"""

from collections.abc import Collection, Iterator
from datetime import timedelta
from functools import lru_cache
from typing import Any

from django.contrib.auth import get_user_model
from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.signals import post_delete
from django.utils import timezone
from knox.models import get_digest_token, get_token_model
from knox.settings import CONSTANTS

from dynmodel.compiled import CompiledQuery, Slot
from dynmodel.errors import InvalidArgumentError
from dynmodel.tokens.last_use import forget_use
from dynmodel.tokens.models import TokenDetails
from dynmodel.tokens.scopes import UNLIMITED, TokenScope, with_scope

MAX_TOKEN_DAYS = 3650
MAX_TOKEN_NAME_LENGTH = 100

_SCOPED = "scoped:"


def create_token(user: Any, *, name: str = "", days: int | None = None, scope: TokenScope = UNLIMITED) -> str:
    """Returns the token, of which only a hash is stored. Without `days` it never expires."""
    if len(name) > MAX_TOKEN_NAME_LENGTH:
        raise InvalidArgumentError(f"A token's name may have {MAX_TOKEN_NAME_LENGTH} characters at most.")
    if days is not None and not 1 <= days <= MAX_TOKEN_DAYS:
        raise InvalidArgumentError(f"A token may last from 1 to {MAX_TOKEN_DAYS:,} days, or with no days for ever.")
    digest, token = get_digest_token()
    row = get_token_model()(
        digest=_marked(digest) if scope.is_limited else digest,
        token_key=token[: CONSTANTS.TOKEN_KEY_LENGTH],
        user=user,
        expiry=None if days is None else timezone.now() + timedelta(days=days),
    )
    with transaction.atomic():
        row.save(force_insert=True)
        TokenDetails.objects.create(digest=row.digest, name=name, scope=scope.as_json())
    return str(token)


def find_tokens(digests: Collection[str]) -> dict[str, Any]:
    """By the hash of each token that still holds: Knox's row, whose `user` carries the scope. It takes one query."""
    hashes = {stored: digest for digest in digests for stored in (digest, _marked(digest))}
    found = {}
    for row in _tokens_with_users(list(hashes)) if hashes else ():
        if (row.expiry is None or row.expiry > timezone.now()) and (scope := stored_scope(row)):
            with_scope(row.user, scope)
            found[hashes[row.digest]] = row
    return found


def _tokens_with_users(digests: list[str]) -> Iterator[Any]:
    tokens, users = get_token_model(), get_user_model()
    query, first_of_user = _query(len(digests)), len(tokens._meta.concrete_fields)
    for *values, scope in query.rows(*digests):
        token = tokens.from_db(query.alias, _columns(tokens), values[:first_of_user])
        token.user = users.from_db(query.alias, _columns(users), values[first_of_user:])
        token.details_scope = scope
        yield token


@lru_cache(maxsize=8)
def _query(count: int) -> CompiledQuery:
    """Every request with a token runs it, so that revoking one takes effect at once."""
    tokens = get_token_model()
    slots = [Slot(position, tokens._meta.get_field("digest")) for position in range(count)]
    of_user = [f"user__{name}" for name in _columns(get_user_model())]
    rows = with_details(get_token_model().objects.filter(digest__in=slots), "scope")
    return CompiledQuery(rows.values_list(*_columns(tokens), *of_user, "details_scope"))


def _columns(model: Any) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields]


def with_details(rows: QuerySet[Any], *names: str) -> QuerySet[Any]:
    """Knox's rows, with `details_NAME` for each of these columns of TokenDetails."""
    details = TokenDetails.objects.filter(digest=OuterRef("digest"))
    annotated: QuerySet[Any] = rows.annotate(**{f"details_{name}": Subquery(details.values(name)) for name in names})
    return annotated


def stored_scope(row: Any) -> TokenScope | None:
    """Of a row from `with_details`. None for a scoped token that has lost its scope, and so is void."""
    scope = UNLIMITED if row.details_scope is None else TokenScope.from_json(row.details_scope)
    return None if row.digest.startswith(_SCOPED) and not scope.is_limited else scope


def _marked(digest: str) -> str:
    return f"{_SCOPED}{digest}"[: CONSTANTS.DIGEST_LENGTH]


def _forget_token(instance: Any, **kwargs: Any) -> None:
    TokenDetails.objects.filter(digest=instance.digest).delete()
    forget_use(instance.digest)


def listen() -> None:
    post_delete.connect(_forget_token, sender=get_token_model())
