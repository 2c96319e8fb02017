"""What automations cost an entity that has none, and how soon after a write its webhook arrives."""

import io
import queue
import subprocess
import sys
import tarfile
import time
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from pathlib import Path

from tests.benchmarks.figures import Figure, SkippedError, in_turns, shown
from tests.benchmarks.latency import spread
from tests.benchmarks.project import document, new_project, publish
from tests.support.receivers import WebhookReceiver

ROOT = Path(__file__).parents[2]
#: A commit from before there were automations.
BEFORE = "ce5cd91"
ROUNDS, WRITES, EVENTS = 9, 100, 40

#: Runs in either release. For each line that it reads, it prints how long a create, an update and a delete take.
WRITER = """
import sys, time
sys.path.insert(0, sys.argv[1])
import django
django.setup()
import dynmodel
from django.core.management import call_command
from dynmodel.publishing import publish
from dynmodel.records import Records
from dynmodel.schema import Snapshot
assert dynmodel.__file__.startswith(sys.argv[1])
call_command("migrate", verbosity=0)
publish(Snapshot(baseline_version_id=None, candidate_yaml=sys.argv[2]), confirm=True)
things, count = Records("Thing0"), int(sys.argv[3])
for _ in sys.stdin:
    start = time.perf_counter()
    for number in range(count):
        key = things.create({"name": "A thing", "quantity": number})["id"]
        things.update(key, {"city": "Lyon"})
        things.delete(key)
    print((time.perf_counter() - start) / count, flush=True)
"""

MODEL = """
entities:
  - name: Item
    attributes: [{name: name, type: string}]
    automations: [{name: added, trigger: create, do: [{webhook: erp}]}]
"""


def start_writer(stack, project, tree):
    env = project.env | {"DJANGO_SETTINGS_MODULE": "dynmodel.project.settings"}
    arguments = [sys.executable, "-c", WRITER, str(tree), document(1), str(WRITES)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return stack.enter_context(subprocess.Popen(arguments, env=env, cwd=project.folder, **pipes))


def one_round(writer):
    print(file=writer.stdin, flush=True)
    return float(writer.stdout.readline())


def writes_with_no_automation():
    archive = subprocess.run(["git", "archive", BEFORE], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        raise SkippedError(f"its comparison needs the commit {BEFORE}.")
    with new_project() as today, new_project() as earlier, ExitStack() as stack:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(earlier.folder / "source", filter="data")
        writers = start_writer(stack, today, ROOT), start_writer(stack, earlier, earlier.folder / "source")
        for writer in writers:
            one_round(writer)
        now, then = in_turns(*(partial(one_round, each) for each in writers), rounds=ROUNDS)
    work = "Create, change and delete a record of an entity with no automations"
    return Figure(work, now / then, "times the time", f"{shown(now)}, and {shown(then)} before them", at_most=1.15)


def time_to_webhook(title, *, apart):
    """From the moment of the change in the log, which is just before the commit."""
    arrivals, delays = queue.Queue(), []
    with new_project() as project, closing(WebhookReceiver().start()) as receiver:
        receiver.answer = lambda call, handler: arrivals.put((time.time(), call)) or 204
        project.env["DYNMODEL_WEBHOOKS"] = receiver.setting("erp")
        client = project.client(project.serve(*(["--no-worker"] if apart else [])))
        if apart:
            project.worker()
        publish(client, MODEL)
        for _ in range(EVENTS + 1):
            client.call("POST", "data/Item/", {"name": "An item"}, expect=201)
            arrived, call = arrivals.get(timeout=60)
            delays.append(arrived - datetime.fromisoformat(call.event["timestamp"]).timestamp())
    return spread(f"From a write to its webhook, {title}", delays[1:])


def measure():
    yield time_to_webhook("in one process", apart=False)
    yield time_to_webhook("with the worker apart", apart=True)
    yield writes_with_no_automation()
