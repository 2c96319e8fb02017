"""The process in which `dynmodel eval` runs its cases. Its database is a new SQLite file, and never the user's.

It stands above the agent because it publishes the cases' starting models, which the agent may not. It reads its
settings and its job as two lines, writes a line for each result, and ends when its input does.
"""

import json
import os
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

import django
from django.conf import settings

from dynmodel.conf import read_settings
from dynmodel.project import environment

if TYPE_CHECKING:
    from agent.management.evaluating.following import CaseResult
    from agent.management.evaluating.stages import Job, Stage


def main() -> None:
    # What an agent prints must not pass for a result.
    results = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    own, text = json.loads(sys.stdin.buffer.readline()), sys.stdin.buffer.readline()
    (watch := Thread(target=_end_with_input, args=[own["home"]], daemon=True)).start()
    _set_up(own)
    from agent.management.evaluating.stages import Job

    for result in _run(Job.model_validate_json(text)):
        print(result.model_dump_json(), file=results, flush=True)
    watch.join()


def _end_with_input(folder: str) -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _set_up(own: dict[str, Any]) -> None:
    """The project's own settings and apps, with nothing that leads to its data."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dynmodel.project.settings")
    own = own | {"database_url": None, "redis_url": None}
    settings.DYNMODEL, config = own, read_settings(own)
    database = environment.database(config)
    database["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    settings.DATABASES = {**settings.DATABASES, "default": database}
    settings.CHANNEL_LAYERS = {"default": environment.channel_layer(config)}
    django.setup()
    from django.db import connection

    if connection.settings_dict["NAME"] != Path(own["home"]).resolve() / "db.sqlite3":
        sys.exit("The project's settings use its database as they are read, so no scratch database can take its place.")


def _run(job: "Job") -> Iterator["CaseResult"]:
    from django.contrib.contenttypes.models import ContentType
    from django.db import connection

    from agent.graph import registry
    from agent.graph.worker import MAX_PARALLEL_NODES, Worker
    from agent.management.evaluating.following import CaseResult, run_stage
    from dynmodel.errors import DynmodelError

    _migrate(job)
    # A project's own jobs may send mail.
    registry.periodic_jobs.clear()
    # It is never stopped, since the command ends this process as soon as it has every result.
    Worker(nodes=max(job.parallelism, MAX_PARALLEL_NODES)).__enter__()
    connection.ensure_connection()
    connection.connection.backup(empty := sqlite3.connect(":memory:"))
    for number, stage in enumerate(job.stages):
        if number:
            connection.ensure_connection()
            empty.backup(connection.connection)
            ContentType.objects.clear_cache()
        try:
            _fill(stage)
        except DynmodelError as error:
            problems = [f"The case cannot be set up: {error.message}"]
            for each in stage.examples:
                yield CaseResult(id=str(each.name), passed=False, outcome="FAILED", problems=problems)
        else:
            yield from run_stage(job, stage)


def _migrate(job: "Job") -> None:
    """The builder gets only the tables that it needs, since a project's other migrations may need PostgreSQL."""
    from django.apps import apps
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    from agent.builder.service_types import AGENT_NAME
    from dynmodel.locations import OWN_LABELS

    if job.agent != AGENT_NAME:
        call_command("migrate", interactive=False, run_syncdb=True, verbosity=0)
        return
    documents = "\n".join(text for stage in job.stages for text in stage.versions)
    needed = (*OWN_LABELS, "auth", "contenttypes", settings.AUTH_USER_MODEL.partition(".")[0])
    wanted = {each.label for each in apps.get_app_configs() if each.label in needed or f"{each.label}." in documents}
    executor = MigrationExecutor(connection)
    with connection.schema_editor() as editor:
        for label in wanted & executor.loader.unmigrated_apps:
            for model in apps.get_app_config(label).get_models():
                if model._meta.can_migrate(connection):
                    editor.create_model(model)
    executor.migrate([each for each in executor.loader.graph.leaf_nodes() if each[0] in wanted])


def _fill(stage: "Stage") -> None:
    from dynmodel.publishing import publish
    from dynmodel.records import Records
    from dynmodel.schema import Snapshot
    from dynmodel.storage.state import current_state

    for text in stage.versions:
        publish(Snapshot(baseline_version_id=current_state().version_id, candidate_yaml=text), confirm=True)
    for entity, records in stage.records.items():
        for record in records:
            Records(entity).create(record)


if __name__ == "__main__":
    main()
