"""What a token may do, of all that its user may. The scope travels on the user object that signing in returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from dynmodel.errors import PermissionDeniedError

READ_ONLY_REFUSAL = "This token is read-only. Use one that may write."
ENTITIES_REFUSAL = "This token is limited to the records of some entities. Use one that is not."

_ATTRIBUTE = "_dynmodel_token_scope"


@dataclass(frozen=True, kw_only=True)
class TokenScope:
    read_only: bool = False
    #: By uid. None is no limit, and an empty set allows nothing.
    entities: frozenset[str] | None = None

    @property
    def is_limited(self) -> bool:
        return self.read_only or self.entities is not None

    def includes(self, entity_uid: str) -> bool:
        return self.entities is None or entity_uid in self.entities

    def allows(self, action: str, entity_uid: str) -> bool:
        return self.includes(entity_uid) and (action == "view" or not self.read_only)

    def as_json(self) -> dict[str, Any]:
        return {"read_only": self.read_only, "entities": None if self.entities is None else sorted(self.entities)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        uids = stored["entities"]
        return cls(read_only=stored["read_only"], entities=None if uids is None else frozenset(uids))


UNLIMITED = TokenScope()


def scope_of(user: Any) -> TokenScope:
    """Unlimited for a user who came by a cookie or from the database, so never load a token's user afresh."""
    return getattr(user, _ATTRIBUTE, UNLIMITED)


def with_scope(user: Any, scope: TokenScope) -> Any:
    """The same object, which must not be shared with another credential."""
    setattr(user, _ATTRIBUTE, scope)
    return user


def is_read_only(user: Any) -> bool:
    return scope_of(user).read_only


def require_writable(user: Any) -> None:
    if is_read_only(user):
        raise PermissionDeniedError(READ_ONLY_REFUSAL)
