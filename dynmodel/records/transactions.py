"""Every write to records happens in one of these. It holds off a publish, and says who is acting through what."""

import shutil
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast
from uuid import UUID, uuid4

from django.db import DEFAULT_DB_ALIAS, IntegrityError, connections, transaction

from dynmodel.records.access import Access, unrestricted
from dynmodel.signals import write_starting
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.files import uploads_folder
from dynmodel.storage.formulas import NOTHING_GIVEN, Givens
from dynmodel.storage.locks import writing_rows
from dynmodel.storage.state import ModelState
from dynmodel.tokens.scopes import require_writable

if TYPE_CHECKING:
    from dynmodel.records.automations.events import Events
    from dynmodel.records.sandbox import Sandbox

_OPEN, _SHARED = "_dynmodel_write", "_dynmodel_change_set"


@dataclass(frozen=True, kw_only=True)
class WriteTransaction:
    access: Access
    #: Whom the log names. That is the user of `access`, unless host code writes on somebody's behalf.
    actor: Any
    #: Through what the writes come: `admin`, `api`, `import` or `python`.
    source: str
    change_set: UUID
    #: The change set that these writes take back.
    undoes: UUID | None = None
    #: The paths of the uploads that have been stored. They are deleted again if the writes are.
    uploads: list[str] = field(default_factory=list)
    #: Run as the outermost block ends, where they can still refuse it.
    last_checks: list[Callable[[], None]] = field(default_factory=list)
    #: For an undo and an automation's `set`, which `locked` does not stop. Use `dataclasses.replace` to set it.
    passes_locks: bool = False
    #: The records of a form, by entity and id, with their `old()` values. `locked` did not hold for them before the
    #: form's first write, and is not tested again.
    opened: dict[tuple[EntityClass, int], Givens] = field(default_factory=dict)
    #: False for imports and undo, unless they are asked to. Use `dataclasses.replace` to set it.
    fires_automations: bool = True
    #: Where writes are noted for their automations, innermost last. `automations.triggering` opens one.
    events: list["Events"] = field(default_factory=list)
    #: Set where the writes will be rolled back into a sandbox. They use up no id, and nothing hears of them.
    sandbox: "Sandbox | None" = None

    @property
    def state(self) -> ModelState:
        return self.access.state

    @cached_property
    def givens(self) -> Givens:
        """The actor, for `user()` and `in_group()` in defaults and rules."""
        if self.actor is None:
            return NOTHING_GIVEN
        return (self.access if self.actor is self.access.user else Access(self.actor, self.state)).givens

    @property
    def actor_name(self) -> str | None:
        return None if self.actor is None or self.actor.pk is None else str(self.actor.get_username())


def open_transaction() -> WriteTransaction | None:
    """The innermost one on this thread's connection."""
    return _connection().get(_OPEN)


@contextmanager
def write_transaction(
    user: Any = None,
    source: str | None = None,
    *,
    actor: Any = None,
    dry_run: bool = False,
    state: ModelState | None = None,
    sandbox: "Sandbox | None" = None,
) -> Iterator[WriteTransaction]:
    """All of it happens or none, and it is one change set. `transaction.set_rollback` inside it takes it back too.

    Inside another it is a savepoint in the same change set, and takes over the user and source that are not given.
    With no user at all, nothing is restricted. `state` is for a publish, which holds the lock already.
    """
    require_writable(user)
    known, outer = _connection(), open_transaction()
    if outer is None and sandbox is None:
        write_starting.send(None)
    joins_host = outer is None and source is None and connections[DEFAULT_DB_ALIAS].in_atomic_block
    uploads = outer.uploads if outer else []
    earlier_uploads, may_have_committed, committed = len(uploads), False, list[bool]()
    try:
        with ExitStack() as stack:
            if outer or state:
                stack.enter_context(transaction.atomic())
            else:
                state = stack.enter_context(writing_rows())
            if outer:
                access = outer.access if user is None or user is outer.access.user else Access(user, outer.state)
                acting = actor or user or outer.actor
                current = replace(outer, access=access, actor=acting, source=source or outer.source, last_checks=[])
                current = replace(current, events=[]) if dry_run else current
            else:
                assert state is not None
                current = WriteTransaction(
                    access=Access(unrestricted() if user is None else user, state),
                    actor=actor or user,
                    source=source or "python",
                    change_set=_change_set_of_host() if joins_host else uuid4(),
                    uploads=uploads,
                    fires_automations=sandbox is None,
                    sandbox=sandbox,
                )
            if outer is None:
                transaction.on_commit(lambda: committed.append(True))
            # Taken off before the commit, so that a write by an `on_commit` callback starts afresh.
            stack.callback(known.__setitem__, _OPEN, outer)
            known[_OPEN] = current
            yield current
            if dry_run:
                transaction.set_rollback(True)
            if not transaction.get_rollback():
                if outer:
                    outer.last_checks.extend(current.last_checks)
                else:
                    for check in current.last_checks:
                        check()
                may_have_committed = True
    except IntegrityError:
        # A deferred foreign key has refused the commit. After any other failure there, nobody knows whether it held.
        may_have_committed = may_have_committed and bool(committed)
        raise
    finally:
        if not may_have_committed:
            for path in uploads[earlier_uploads:]:
                shutil.rmtree(uploads_folder() / path.partition("/")[0], ignore_errors=True)
            del uploads[earlier_uploads:]


def check_as_at_commit(write: WriteTransaction) -> None:
    """For the end of a dry run, which never reaches the checks that wait for the commit. Raises what they would."""
    for check in write.last_checks:
        check()
    # SQLite could tell only by reading whole tables. It has one writer, so the links that were checked still hold.
    if connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
        connections[DEFAULT_DB_ALIAS].check_constraints()


def _connection() -> dict[str, Any]:
    # Kept on the connection, since a context variable would follow a call into another thread and transaction.
    return vars(connections[DEFAULT_DB_ALIAS])


class _SharedChangeSet:
    """Only the transaction's list of `on_commit` callbacks holds it, so it lasts just as long as the transaction."""

    def __init__(self) -> None:
        self.id: UUID | None = uuid4()

    def __call__(self) -> None:
        self.id = None


def _change_set_of_host() -> UUID:
    """What host code writes in one transaction of its own is one action, such as the two steps of a `set()`."""
    reference = _connection().get(_SHARED)
    shared = reference and reference()
    if shared is None or shared.id is None:
        shared = _SharedChangeSet()
        transaction.on_commit(shared)
        _connection()[_SHARED] = weakref.ref(shared)
    return cast(UUID, shared.id)
