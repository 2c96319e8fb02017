from django.apps import AppConfig
from django.core import checks
from django.db import connections
from django.db.backends.signals import connection_created
from django.utils.translation import gettext_lazy as _

from dynmodel.locations import find_files_of_checkout, require_apps


class DynmodelConfig(AppConfig):
    name = "dynmodel"
    verbose_name = _("Data model")
    default_auto_field = "django.db.models.BigAutoField"

    def import_models(self) -> None:
        require_apps(self, "django.contrib.admin", "django.contrib.auth", "django.contrib.contenttypes", "knox")
        super().import_models()

    def ready(self) -> None:
        from dynmodel.checks import check_project
        from dynmodel.records import host_links, orm
        from dynmodel.storage.classes.building import BaseClasses
        from dynmodel.storage.formulas import sqlite

        find_files_of_checkout()
        checks.register(check_project, self.label)
        connection_created.connect(sqlite.add_functions)
        for connection in connections.all(initialized_only=True):
            if connection.connection is not None:
                sqlite.add_functions(connection)
        BaseClasses.record, BaseClasses.link = orm.LoggedRecord, orm.LoggedLink
        host_links.listen()
