"""Gets an installation ready for a command, so that each of them works on an empty data folder.

A host project's migrations and users are its own, so there a command only says what is missing.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from dynmodel.conf import get_settings, is_standalone
from dynmodel.locations import OWN_LABELS
from dynmodel.transfer.staging import sweep

ADMIN_USERNAME = "admin"
#: Unusable as a password, and tells the first `serve` that it has yet to choose one.
_PASSWORD_PENDING = "!pending"
SETUP_LOCK_KEY = int.from_bytes(b"dynsetup")


class InstallationCommand(BaseCommand):
    def execute(self, *args: Any, **options: Any) -> Any:
        with setting_up():
            if is_standalone():
                _migrate()
                _create_first_user()
            else:
                _require_migrations()
        sweep()
        return super().execute(*args, **options)


@contextmanager
def setting_up() -> Iterator[None]:
    """Keeps every other process from migrating meanwhile."""
    home = get_settings().home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(home / "setup.lock"), _database_lock():
            yield
    except OperationalError as error:
        raise CommandError(f"The database cannot be used: {error}") from error


def database_name() -> str:
    settings = connection.settings_dict
    if connection.vendor == "sqlite":
        return f"SQLite, {settings['NAME']}"
    return f"PostgreSQL, {settings['NAME']} on {settings['HOST'] or 'this machine'}:{settings['PORT'] or 5432}"


@contextmanager
def _database_lock() -> Iterator[None]:
    """Processes on one PostgreSQL database need not share a data folder. Those on one SQLite file do."""
    if connection.vendor != "postgresql":
        yield
        return
    backend: Any = connection
    # Goes round the pool, which would keep trying for a while and then hide the cause of a failure.
    parameters = {"connect_timeout": 10, **connection.get_connection_params(), "autocommit": True}
    with connection.wrap_database_errors, backend.Database.connect(**parameters) as holder:
        # A statement that waited for the lock would in turn hold up a migration's CREATE INDEX CONCURRENTLY, for ever.
        while not holder.execute("SELECT pg_try_advisory_lock(%s)", [SETUP_LOCK_KEY]).fetchone()[0]:
            time.sleep(0.1)
        yield


def _require_migrations() -> None:
    executor = MigrationExecutor(connection)
    ours = [leaf for leaf in executor.loader.graph.leaf_nodes() if leaf[0] in (*OWN_LABELS, "knox")]
    plan = executor.migration_plan(ours)
    if labels := sorted({migration.app_label for migration, _ in plan}):
        raise CommandError(f"The migrations of {', '.join(labels)} are not applied. Run `manage.py migrate` first.")


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", interactive=False, verbosity=0)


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
