import os
import threading
import time
from datetime import date, timedelta
from pathlib import Path

from django.db import connection
from pydantic import BaseModel, Field

from agent.graph import Topology
from dynmodel import host

topology = Topology()
topology.declare_key_value_store("$$counts", str, int)


def count(node, key):
    return node.get_store("$$counts").update(key, lambda count: (count or 0) + 1)


def hang_until_killed():
    if os.environ.get("WORKSHOP_HANGS"):
        threading.Event().wait()


plain, fan, asker, echo, counts = map(topology.new_agent, ("plain", "fan", "asker", "echo", "counts"))


@plain.node("work")
def work(node):
    number = count(node, "plain")
    node.stream_chunk("counted")
    hang_until_killed()
    node.result(number)


@fan.node("split", to=["square"])
def split(node, size):
    for number in range(size):
        node.emit("square", number)


@fan.node("square", to=["total"])
def square(node, number):
    count(node, f"fan {number}")
    node.stream_chunk(number)
    if number % 2:
        hang_until_killed()
    node.emit("total", number**2)


@fan.aggregation("total", of="split", using="sum")
def total(node, value):
    node.result(value)


@asker.node("ask")
def ask(node):
    number = count(node, "asker")
    node.result([number, node.get_human_input("Which colour?", chunk="asked")])


@echo.node("echo")
def repeat(node, text):
    node.result(text)


@counts.node("read")
def read(node, keys):
    node.result({key: node.get_store("$$counts").get(key) for key in keys})


gated, reader, sleeper = map(topology.new_agent, ("gated", "reader", "sleeper"))


@gated.node("wait")
def wait_at_gate(node, gate):
    """Says which process it is in, and goes on once the test has made the file `gate`."""
    number = count(node, str(node.run_id))
    node.stream_chunk(os.getpid())
    while not Path(gate).exists():
        time.sleep(0.05)
    node.result({"count": number, "pid": os.getpid()})


@reader.node("read")
def read_records(node, entity):
    node.result({"pid": os.getpid(), "records": list(host.get_entity_class(entity).objects.values())})


@sleeper.node("query", timeout=timedelta(minutes=5), retries=0)
def query_until_cut_off(node, gate):
    """Is in a query of its own, unless the file `gate` exists."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1" if Path(gate).exists() else "SELECT pg_sleep(300)")
    node.result("woke")


class Decision(BaseModel):
    approved: bool
    percent: int = Field(10, le=50, description="Of the price before tax.")
    valid_until: date | None = None
    note: str = ""


@topology.new_agent("poll").node("ask")
def ask_group(node, group="Managers"):
    node.result(node.get_human_input("Open on Sunday?", options=["Open", "Stay closed"], groups=[group]))


@topology.new_agent("discount").node("decide")
def decide_discount(node, entity, id):
    bookings = node.records(entity)
    prompt = f"Give a discount on {bookings.get(id)['number']}?"
    decision = node.get_human_input(prompt, schema=Decision, groups=["Managers"])
    node.result(bookings.update(id, {"discount": decision.percent if decision.approved else 0}))


@topology.new_agent("adder").node("add")
def add_item(node):
    item = node.records("Item").create({"name": "added"})
    node.stream_chunk("added")
    hang_until_killed()
    node.result(item["id"])
