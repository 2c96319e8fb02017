from django.apps import AppConfig
from django.db import connections
from django.db.backends.signals import connection_created
from django.utils.translation import gettext_lazy as _


class DynmodelConfig(AppConfig):
    name = "dynmodel"
    verbose_name = _("Data model")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from dynmodel.storage import host_links
        from dynmodel.storage.formulas import sqlite

        connection_created.connect(sqlite.add_functions)
        for connection in connections.all(initialized_only=True):
            if connection.connection is not None:
                sqlite.add_functions(connection)
        host_links.listen()
