import os
import threading

from agent.graph import Topology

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
