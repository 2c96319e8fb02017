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
    dynmodel_urls = {"websocket": "dynmodel.admin.live.routing"}

    def import_models(self) -> None:
        require_apps(self, "django.contrib.admin", "django.contrib.auth", "django.contrib.contenttypes", "knox")
        super().import_models()

    def ready(self) -> None:
        from dynmodel.checks import check_project
        from dynmodel.records import host_links, orm
        from dynmodel.storage import long_writes
        from dynmodel.storage.classes.building import BaseClasses
        from dynmodel.storage.formulas import sqlite as formulas
        from dynmodel.storage.text import sqlite as text
        from dynmodel.tokens import store

        find_files_of_checkout()
        checks.register(check_project, self.label)
        for prepare in (formulas.add_functions, text.add_functions, long_writes.add_patience):
            connection_created.connect(prepare)
            for connection in connections.all(initialized_only=True):
                if connection.connection is not None:
                    prepare(connection)
        BaseClasses.record, BaseClasses.link = orm.LoggedRecord, orm.LoggedLink
        host_links.listen()
        store.listen()
