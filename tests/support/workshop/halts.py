"""Stops a publish or a write for good at the moment that WORKSHOP_HALTS names, so that a test can kill it there."""

import threading
import time
from contextlib import ExitStack
from pathlib import Path

from django.db import connection
from django.db.backends.signals import connection_created
from django.db.models.signals import post_save

from dynmodel.signals import firings_stored, model_published
from dynmodel.storage.migration.progress import listening
from dynmodel.storage.models import ActiveModel

#: A write halts only if it logs this value.
MARKER = "halt here"
_for_good = ExitStack()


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


def halt_at_the_firing(after):
    from agent.automations import outbox

    def wait(*arguments, **more):
        print("Halted", flush=True)
        threading.Event().wait()

    if after:
        outbox.start_due = wait
    else:
        firings_stored.connect(wait, weak=False)


def halt_before_the_journal():
    from agent.records.calls import Call

    def wait(*arguments):
        print("Halted", flush=True)
        threading.Event().wait()

    Call._record = wait


def halt_at_the_stage(stage):
    """Until the folder has a file named "go on"."""

    def wait(progress):
        if progress.stage == stage:
            print("Halted", flush=True)
            while not Path("go on").exists():
                time.sleep(0.02)

    _for_good.enter_context(listening(wait))


def halt_at(moment):
    if moment.startswith("stage "):
        stage, _, later = moment.removeprefix("stage ").partition(", and ")
        halt_at_the_stage(stage)
        if later:
            halt_at(later)
    elif moment in ("before a firing commits", "after a firing commits"):
        halt_at_the_firing(after=moment.startswith("after"))
    elif moment in ("before the log", "after the log"):
        halt_at_the_log(after=moment == "after the log")
    elif moment == "between a write and its journal":
        halt_before_the_journal()
    elif moment == "before the commit":
        post_save.connect(halt, ActiveModel)
    else:
        model_published.connect(halt)
