"""The tables of the Django apps, as the applied migrations have made them, and the way to another set of those."""

from functools import cached_property
from typing import Any

from django.apps import apps
from django.db import connection, router
from django.db.migrations.executor import MigrationExecutor

from dynmodel.transfer.backup.manifest import BackupError, Manifest, this_release

Key = tuple[str, str]


class AppTables:
    """As they are now. It goes out of date with the next migration."""

    def __init__(self) -> None:
        self._executor = MigrationExecutor(connection)
        self._loader: Any = self._executor.loader
        everything = self._executor.migration_plan(self._loader.graph.leaf_nodes(), clean_start=True)
        self._order: list[Key] = [(each.app_label, each.name) for each, _ in everything]
        self._applied = [key for key in self._order if key in self._loader.applied_migrations]
        self.existing = set(connection.introspection.table_names())

    @cached_property
    def registry(self) -> Any:
        return self._loader.project_state(self._applied).apps

    @cached_property
    def models(self) -> dict[str, Any]:
        """By table. That of an app with no migrations may not exist."""
        unmigrated = self._loader.unmigrated_apps
        found = [
            *(each for each in self.registry.get_models(True) if each._meta.app_label not in unmigrated),
            # The migrations know these models too, but without their relations.
            *(each for each in apps.get_models(True) if each._meta.app_label in unmigrated),
        ]
        return {
            each._meta.db_table: each
            for each in found
            if each._meta.can_migrate(connection) and router.allow_migrate_model(connection.alias, each)
        }

    def migrations(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for app, name in self._applied:
            names.setdefault(app, []).append(name)
        return names

    def migrate_to(self, manifest: Manifest) -> None:
        """Forwards or backwards. An app that the backup does not have stays as it is, as far as the others let it."""
        wanted, graph = self._wanted(manifest), self._loader.graph
        surplus = [key for key in self._applied if key not in wanted and key[0] in manifest.migrations]
        undone = {later for key in surplus for later in graph.backwards_plan(key)}
        backwards = [(graph.nodes[key], True) for key in reversed(self._applied) if key in undone]
        forwards = [(graph.nodes[key], False) for key in self._order if key in wanted and key not in self._applied]
        for migration, _ in backwards:
            if not all(operation.reversible for operation in migration.operations):
                raise BackupError(
                    f"This database is newer than the backup, and its migration {migration} cannot be undone. "
                    "Load the backup into a database that has no tables."
                )
        for plan in filter(None, (backwards, forwards)):
            MigrationExecutor(connection).migrate(None, plan=plan)

    def require_known(self, manifest: Manifest) -> None:
        self._wanted(manifest)

    def _wanted(self, manifest: Manifest) -> set[Key]:
        installed = {config.label for config in apps.get_app_configs()}
        if absent := sorted({each.app for each in manifest.tables.values() if each.app and each.rows} - installed):
            raise BackupError(
                f"The backup has data of apps that are not installed here: {', '.join(absent)}. "
                "Add them to DYNMODEL_APPS, or to INSTALLED_APPS."
            )
        recorded = {(app, name) for app, names in manifest.migrations.items() for name in names if app in installed}
        wanted = {key for key in self._order if key in recorded or recorded.issuperset(self._parts(key))}
        if unknown := sorted(recorded - wanted - {part for key in wanted for part in self._parts(key)}):
            raise BackupError(
                f"The backup was made with the migration {'.'.join(unknown[0])}, which this installation (dynmodel "
                f"{this_release()}) lacks. Load it with the code that made it (dynmodel {manifest.release}), or newer."
            )
        return wanted

    def _parts(self, key: Key) -> list[Key]:
        """For a squashed migration, those that an earlier backup has in its place."""
        return [(app, name) for app, name in self._loader.graph.nodes[key].replaces] or [key]
