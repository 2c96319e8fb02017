"""The first pages of the history with a million records in it, beside the same with ten thousand."""

import json
from functools import partial
from uuid import uuid4

from tests.benchmarks.figures import Figure, in_turns, shown
from tests.benchmarks.load import requests_per_second
from tests.benchmarks.project import new_project
from tests.support.server import run_path

RUNS, RECORDS_PER_RUN = 5, 20


def fill(records):
    """Conversations of five runs, each with two messages and twenty records. Prints the ids of a run in the middle."""
    from django.db import connection, transaction

    from history.models import Conversation, HistoryRecord, Message

    runs = []
    with transaction.atomic():
        for _ in range(records // (RUNS * RECORDS_PER_RUN)):
            conversation = Conversation.objects.create(title="Customers and their orders")
            own = [{"conversation_id": conversation.id, "run_id": uuid4()} for _ in range(RUNS)]
            Message.objects.bulk_create(
                Message(**run, role=role, content="Add a due date.") for run in own for role in ("USER", "ASSISTANT")
            )
            HistoryRecord.objects.bulk_create(
                HistoryRecord(**run, sequence=number + 1, type="GraphProgress", payload={"node": "plan"})
                for run in own
                for number in range(RECORDS_PER_RUN)
            )
            runs.append(own[-1])
    connection.cursor().execute("ANALYZE")
    print(json.dumps(runs[len(runs) // 2], default=str))


def paths(run):
    return {
        "conversations": "conversations/",
        "messages": f"conversations/{run['conversation_id']}/messages/",
        "history": f"{run_path(run)}history/",
        "a run's location": f"runs/{run['run_id']}/location/?message_page_size=50",
    }


def measure():
    with new_project() as large, new_project() as small:
        sides = []
        for project, records in ((large, 1_000_000), (small, 10_000)):
            client = project.client(project.serve("--no-worker"))
            sides.append((client, paths(json.loads(project.call(fill, records)))))
        for name in sides[0][1]:
            loads = [
                partial(requests_per_second, client, "GET", known[name], connections=1, seconds=0.5)
                for client, known in sides
            ]
            many, few = (1 / rate for rate in in_turns(*loads, rounds=7))
            detail = f"{shown(many)} against {shown(few)}"
            yield Figure(f"With 1,000,000 history records, {name}", many / few, "times the time", detail, at_most=1.5)
