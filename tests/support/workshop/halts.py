"""Stops a publish or a write for good at the moment that WORKSHOP_HALTS names, so that a test can kill it there."""

import threading

from django.db import connection
from django.db.backends.signals import connection_created
from django.db.models.signals import post_save

from dynmodel.signals import model_published
from dynmodel.storage.models import ActiveModel

#: A write halts only if it logs this value.
MARKER = "halt here"


def halt(**_):
    with connection.cursor() as cursor:
        columns = connection.introspection.get_table_description(cursor, "dyn_item")
    print(*(f"Halted with {column.name}" for column in columns), flush=True)
    threading.Event().wait()


def halt_at_the_log(after):
    def watch(execute, sql, params, many, context):
        if not (sql.startswith("INSERT INTO dynmodel_change ") and MARKER in repr(params)):
            return execute(sql, params, many, context)
        if after:
            execute(sql, params, many, context)
        print("Halted", flush=True)
        return threading.Event().wait()

    # At the front, since Django takes a temporary wrapper off the end.
    connection_created.connect(lambda connection, **_: connection.execute_wrappers.insert(0, watch), weak=False)


def halt_at(moment):
    if moment in ("before the log", "after the log"):
        halt_at_the_log(after=moment == "after the log")
    elif moment == "before the commit":
        post_save.connect(halt, ActiveModel)
    else:
        model_published.connect(halt)
