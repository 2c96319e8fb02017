"""SQLite's waiting writers poll, ever less often. Under steady load newcomers overtake one until its time is up."""

import re
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

from dynmodel.project.sqlite.turns import Turns

_BEGINS_WRITING = re.compile(r"BEGIN (IMMEDIATE|EXCLUSIVE)", re.IGNORECASE)
_WRITES = re.compile(r"\s*(INSERT|UPDATE|DELETE)\b", re.IGNORECASE)
_DEFAULT_TIMEOUT_SECONDS = 5

_turns_by_file: dict[str, Turns] = {}


class _Cursor(base.SQLiteCursorWrapper):
    """Waits as SQLite itself would: below any wrapper that an app has put around its queries."""

    in_turn: Callable[..., Any]

    def execute(self, query: str, params: Any = None) -> Any:
        return self.in_turn(super().execute, query, params)

    def executemany(self, query: str, param_list: Any) -> Any:
        return self.in_turn(super().executemany, query, param_list)


class DatabaseWrapper(base.DatabaseWrapper):
    """Only orders the writers. SQLite's own lock still keeps them apart, and keeps other processes out."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._turn: tuple[Turns, threading.Event] | None = None
        self._has_temporary_tables = False

    def create_cursor(self, name: str | None = None) -> Any:
        cursor = self.connection.cursor(factory=_Cursor)
        cursor.in_turn = self._in_turn
        return cursor

    def _in_turn(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        self._has_temporary_tables |= sql.startswith("CREATE TEMP")
        # Writing to a temporary table needs no lock, and must neither wait for one nor hold anybody up.
        if self._turn or not (_BEGINS_WRITING.match(sql) or (_WRITES.match(sql) and not self._has_temporary_tables)):
            return execute(sql, *rest)
        timeout, asked = self.settings_dict["OPTIONS"].get("timeout", _DEFAULT_TIMEOUT_SECONDS), monotonic()
        turns = _turns_by_file.setdefault(str(self.settings_dict["NAME"]), Turns())
        if (ticket := turns.take(timeout)) is None:
            raise OperationalError("database is locked")
        self._turn = turns, ticket
        # One limit covers both waits, for the turn and for another process.
        shortened = (waited := monotonic() - asked) > 1
        try:
            if shortened:
                self._wait_at_most(max(timeout - waited, 1))
            return execute(sql, *rest)
        finally:
            self._end_turn()
            if shortened:
                self._wait_at_most(timeout)

    def _wait_at_most(self, seconds: float) -> None:
        self.connection.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")

    def _end_turn(self, *, closed: bool = False) -> None:
        if self._turn and (closed or not self.connection.in_transaction):
            (turns, ticket), self._turn = self._turn, None
            turns.give_back(ticket)

    def commit(self) -> None:
        try:
            super().commit()
        finally:
            self._end_turn()

    def rollback(self) -> None:
        try:
            super().rollback()
        finally:
            self._end_turn()

    def close(self) -> None:
        super().close()
        if self.connection is None or self.closed_in_transaction:
            self._has_temporary_tables = False
            self._end_turn(closed=True)
