"""Gets an installation ready for a command, so that each of them works on an empty data folder.

A host project's migrations and users are its own, so there a command only says what is missing.
"""

import math
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock, Timeout

from dynmodel.conf import get_settings, is_standalone
from dynmodel.errors import is_query_cancelled
from dynmodel.http.query_limits import limited_queries
from dynmodel.locations import OWN_LABELS
from dynmodel.startup import StartupError, announced_wait, call_in_time
from dynmodel.transfer.staging import sweep

ADMIN_USERNAME = "admin"
#: Unusable as a password, and tells the first `serve` that it has yet to choose one.
_PASSWORD_PENDING = "!pending"
SETUP_LOCK_KEY = int.from_bytes(b"dynsetup")
_OTHER_PROCESS = "another dynmodel process, which is migrating the database or loading a backup"
_LOCKED_TABLE = "a table that another transaction has locked"
_LOCK_NOT_AVAILABLE = "55P03"


class InstallationCommand(BaseCommand):
    def execute(self, *args: Any, **options: Any) -> Any:
        with setting_up():
            with reaching_tables():
                plan = _missing_migrations()
            if is_standalone():
                if plan:
                    _migrate()
                with reaching_tables():
                    _create_first_user()
            elif labels := ", ".join(sorted({migration.app_label for migration, _ in plan})):
                raise CommandError(f"The migrations of {labels} are not applied. Run `manage.py migrate` first.")
        sweep()
        with _as_command_error():
            return super().execute(*args, **options)


@contextmanager
def _as_command_error() -> Iterator[None]:
    try:
        yield
    except StartupError as error:
        raise CommandError(str(error)) from error


@contextmanager
def setting_up() -> Iterator[None]:
    """Keeps every other process from migrating meanwhile. Raises CommandError if its turn does not come in time."""
    config = get_settings()
    config.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    deadline, file = time.monotonic() + config.startup_timeout_seconds, config.home / "setup.lock"
    try:
        with _as_command_error(), ExitStack() as locks:
            with announced_wait(_OTHER_PROCESS):
                try:
                    locks.enter_context(FileLock(file, timeout=config.startup_timeout_seconds))
                except Timeout:
                    raise StartupError.gave_up(_OTHER_PROCESS, f"It holds the lock on {file}.") from None
            locks.enter_context(_database_lock(deadline))
            yield
    except OperationalError as error:
        raise CommandError(f"The database cannot be used: {error}") from error


@contextmanager
def reaching_tables() -> Iterator[None]:
    """For the quick queries of a start, which take long only if a table is locked. Raises StartupError."""
    try:
        with announced_wait(_LOCKED_TABLE), limited_queries(get_settings().startup_timeout_seconds):
            yield
    except OperationalError as error:
        if is_query_cancelled(error):
            raise StartupError.gave_up(_LOCKED_TABLE) from error
        raise


def database_name() -> str:
    settings = connection.settings_dict
    if connection.vendor == "sqlite":
        return f"SQLite, {settings['NAME']}"
    return f"PostgreSQL, {settings['NAME']} on {settings['HOST'] or 'this machine'}:{settings['PORT'] or 5432}"


@contextmanager
def _database_lock(deadline: float) -> Iterator[None]:
    """Processes on one PostgreSQL database need not share a data folder. Those on one SQLite file do.

    The lock is a transaction's. Behind a pooler a session outlives its client, and would keep a lock of its own.
    """
    if connection.vendor != "postgresql":
        yield
        return
    backend: Any = connection
    # Goes round the pool, which would keep trying for a while and then hide the cause of a failure.
    parameters = {"connect_timeout": 10, **connection.get_connection_params(), "autocommit": True}
    with announced_wait("a connection to the database"), connection.wrap_database_errors:
        holder = backend.Database.connect(**parameters)
    with closing(holder), connection.wrap_database_errors:
        # A migration's CREATE INDEX CONCURRENTLY waits for every snapshot. So the holder keeps none: it reads committed
        # rows, polls instead of waiting, and sends no parameters, whose portal would stay open.
        begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0"
        call_in_time("the database, or a pooler in front of it, to answer", lambda: holder.execute(begin))
        with announced_wait(_OTHER_PROCESS):
            while not holder.execute(f"SELECT pg_try_advisory_xact_lock({SETUP_LOCK_KEY})", prepare=False).fetchone()[
                0
            ]:
                if time.monotonic() > deadline:
                    raise StartupError.gave_up(_OTHER_PROCESS, _who_holds_the_lock(holder))
                time.sleep(0.1)
        try:
            yield
        finally:
            with suppress(backend.Database.Error):
                holder.execute("ROLLBACK")


def _who_holds_the_lock(database: Any) -> str:
    found = database.execute(
        "SELECT pid FROM pg_locks JOIN pg_database ON pg_database.oid = database WHERE datname = current_database() "
        f"AND locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = {SETUP_LOCK_KEY}"
    ).fetchone()
    if not found:
        return ""
    return (
        f"PostgreSQL's process {found[0]} holds the advisory lock. If no dynmodel process is at work, a pooler such as "
        f"PgBouncer has kept the session of an earlier one: end it with SELECT pg_terminate_backend({found[0]})."
    )


def _missing_migrations() -> list[tuple[Migration, bool]]:
    """In a host project, only those that dynmodel needs."""
    executor = MigrationExecutor(connection)
    leaves = executor.loader.graph.leaf_nodes()
    return executor.migration_plan([each for each in leaves if is_standalone() or each[0] in (*OWN_LABELS, "knox")])


def _migrate() -> None:
    """A migration may work for as long as it needs. Only its waits for locks are limited, as SQLite's always are."""
    with announced_wait("the database's migrations"), ExitStack() as exits:
        if connection.vendor == "postgresql":
            exits.callback(_reset_lock_timeout)
            with connection.cursor() as cursor:
                cursor.execute(f"SET lock_timeout = {math.ceil(get_settings().startup_timeout_seconds * 1000)}")
        try:
            call_command("migrate", interactive=False, verbosity=0)
        except OperationalError as error:
            if getattr(error.__cause__, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
                raise StartupError.gave_up(_LOCKED_TABLE, "A migration has to change it.") from error
            raise


def _reset_lock_timeout() -> None:
    with connection.cursor() as cursor:
        cursor.execute("RESET lock_timeout")


def _create_first_user() -> None:
    users: Any = get_user_model()._default_manager
    name = {users.model.USERNAME_FIELD: ADMIN_USERNAME}
    if not users.filter(is_superuser=True).exists() and not users.filter(**name).exists():
        users.create(**name, is_staff=True, is_superuser=True, password=_PASSWORD_PENDING)


def set_first_password() -> str | None:
    """Gives `admin` a password if it has never had one, and returns it. Only one caller ever gets it."""
    if not is_standalone():
        return None
    users: Any = get_user_model()._default_manager
    pending = users.filter(**{users.model.USERNAME_FIELD: ADMIN_USERNAME}, password=_PASSWORD_PENDING)
    if (user := pending.first()) is None:
        return None
    configured = get_settings().admin_password
    password = configured.get_secret_value() if configured else secrets.token_hex(10)
    user.set_password(password)
    return password if pending.update(password=user.password) else None
