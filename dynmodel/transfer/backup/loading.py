"""Loads a backup: migrates an empty database to the backup's state, fills it, and migrates it to this release's."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction

from dynmodel.schema.names import counted
from dynmodel.signals import backup_filled
from dynmodel.storage.locks import LOCK_KEY, LOCK_TIMEOUT_SECONDS
from dynmodel.transfer.backup.app_tables import AppTables
from dynmodel.transfer.backup.archive import opening, rows_member
from dynmodel.transfer.backup.counters import write_last_id
from dynmodel.transfer.backup.entity_tables import EntityTables
from dynmodel.transfer.backup.manifest import BackupError, Manifest
from dynmodel.transfer.backup.rows import TableRows
from dynmodel.transfer.backup.saving import APPS_LEFT_OUT
from dynmodel.transfer.backup.uploads import placing_uploads

#: What migrating, starting and signing in leave in an installation that nobody has used.
_BOOKKEEPING = (
    *APPS_LEFT_OUT,
    "auth.Permission",
    "contenttypes",
    "dynmodel_agent.WorkerHeartbeat",
    "knox",
    "dynmodel.TokenDetails",
    "sites",
)


def load_backup(file: Path, *, first_user: str) -> Manifest:
    """Loads all of it or nothing, and raises BackupError for the latter.

    The installation must be empty but for the user named `first_user`, whom the backup's users replace.
    """
    with opening(file) as (archive, manifest):
        before = AppTables()
        before.require_known(manifest)
        _require_empty(before, before.existing, first_user)
        # Migrations are left out of the transaction, since some cannot run in one.
        try:
            before.migrate_to(manifest)
            with placing_uploads(archive), _transaction():
                app_tables = AppTables()
                _lock_tables(app_tables)
                # Rows in the tables that were made just now are the migrations' own.
                _require_empty(app_tables, before.existing, first_user)
                _fill(archive, manifest, app_tables)
                backup_filled.send(Manifest, apps=app_tables.registry)
        except DatabaseError as error:
            raise BackupError(f"The database refused the backup: {error}") from error
        except OSError as error:
            raise BackupError(f"{error.filename or 'The uploads cannot be written'}: {error.strerror}.") from None
        finally:
            ContentType.objects.clear_cache()
            call_command("migrate", interactive=False, verbosity=0)
    return manifest


def _require_empty(app_tables: AppTables, names: Collection[str], first_user: str) -> None:
    used = []
    for name, model in app_tables.models.items():
        if name not in names or name not in app_tables.existing or _is_bookkeeping(model):
            continue
        count = TableRows(model).count()
        if model._meta.label_lower == settings.AUTH_USER_MODEL.lower():
            count -= model._base_manager.filter(**{get_user_model().USERNAME_FIELD: first_user}).count()
        if count:
            used.append(f"{counted(count, 'row')} in {name}")
    if used:
        raise BackupError(
            f"This installation is not empty: it has {', '.join(used[:3])}{' and more' if used[3:] else ''}. "
            "Load the backup into a new data folder (DYNMODEL_HOME) or a new database (DATABASE_URL)."
        )


def _is_bookkeeping(model: Any) -> bool:
    return model._meta.label in _BOOKKEEPING or model._meta.app_label in _BOOKKEEPING


@contextmanager
def _transaction() -> Iterator[None]:
    # SQLite's schema editor needs foreign keys off, and checks them all as it closes.
    switched_off = connection.disable_constraint_checking()
    try:
        with transaction.atomic():
            yield
    finally:
        if switched_off:
            connection.enable_constraint_checking()


def _lock_tables(app_tables: AppTables) -> None:
    """So that nothing is written between finding them empty and clearing them."""
    names = ", ".join(map(connection.ops.quote_name, sorted(app_tables.models.keys() & app_tables.existing)))
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET LOCAL statement_timeout = 0")
            cursor.execute("SELECT set_config('lock_timeout', %s, true)", [f"{LOCK_TIMEOUT_SECONDS}s"])
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK_KEY])
            cursor.execute(f"LOCK TABLE {names} IN EXCLUSIVE MODE")
            cursor.execute("SET CONSTRAINTS ALL DEFERRED")


def _fill(archive: ZipFile, manifest: Manifest, app_tables: AppTables) -> None:
    # Closing the editor adds the new tables' indexes and foreign keys. It is closed only after success, since its
    # complaints about a half-filled database would hide the real cause.
    editor = connection.schema_editor(atomic=False).__enter__()
    for name, model in app_tables.models.items():
        if name in app_tables.existing:
            # A session that stayed would be that of whoever now has its user's id.
            if name in manifest.tables or _is_bookkeeping(model):
                TableRows(model).clear()
        elif name in manifest.tables and not model._meta.auto_created:
            editor.create_model(model)
    for name in manifest.tables:
        if name in app_tables.models:
            _fill_table(archive, manifest, app_tables.models[name])
    entity_tables = EntityTables(app_tables.registry)
    for name, entry in manifest.tables.items():
        if entry.rows and name not in app_tables.models and name not in entity_tables.models:
            raise BackupError(f"No model here has the backup's table {name}. Load it with the code that made it.")
    for model in entity_tables.models.values():
        editor.create_model(model)
        _fill_table(archive, manifest, model)
    if connection.vendor == "postgresql":
        # A table that has deferred checks waiting cannot be altered.
        connection.check_constraints()
    for model, constraint in entity_tables.uniques():
        editor.add_constraint(model, constraint)
    editor.__exit__(None, None, None)
    entity_tables.add_query_indexes()


def _fill_table(archive: ZipFile, manifest: Manifest, model: Any) -> None:
    table = TableRows(model)
    if (entry := manifest.tables.get(table.name)) is None:
        raise BackupError(f"The backup lacks the table {table.name}, which its model has.")
    if different := sorted(entry.columns.items() ^ table.columns.items()):
        raise BackupError(
            f"The column {table.name}.{different[0][0]} is not the same in the backup as here. "
            "Load it with the code that made it."
        )
    try:
        with archive.open(rows_member(table.name)) as stream:
            count = table.load(stream, list(entry.columns))
    except (DatabaseError, OverflowError) as error:
        raise BackupError(f"The database refused the rows of {table.name}: {error}") from error
    if count != entry.rows:
        raise BackupError(f"The backup is damaged: it has {count:,} of the {entry.rows:,} rows of {table.name}.")
    write_last_id(model, entry.last_id or 0)
