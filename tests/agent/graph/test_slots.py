import logging
import threading
from uuid import uuid4

from agent.graph.engine import queue, slots
from agent.graph.engine.slots import WorkerSlots
from agent.logs import RunFilter
from tests.support.agents import WAIT, waited
from tests.support.threads import collect


def test_an_idle_worker_starts_a_task_of_its_own_process_without_the_queue(lab, worker, monkeypatch):
    queued = []
    monkeypatch.setattr(queue, "_enqueue", lambda *job: queued.append(job))
    assert lab.agent(lambda node: node.result(1), "one").invoke(max_wait=WAIT) == 1
    assert queued == []


def test_a_task_is_left_to_the_queue_once_the_worker_is_busy_full_or_stopping():
    release, done = threading.Event(), threading.Semaphore(0)

    def work(task_id, attempt):
        release.wait(60)
        done.release()

    def taken(count):
        return [slots.start_directly(uuid4(), uuid4()) for _ in range(count)]

    roomy, small, stopping = WorkerSlots(16, work), WorkerSlots(1, work), WorkerSlots(16, work)
    with roomy.in_use(), roomy.starting_directly():
        assert taken(5) == [True, True, True, True, False]
    with small.in_use(), small.starting_directly():
        assert taken(2) == [True, False]
    with stopping.in_use():
        with stopping.starting_directly():
            pass
        assert taken(1) == [False]
    release.set()
    assert all(done.acquire(timeout=60) for _ in range(5))


def test_what_a_node_logs_carries_the_id_of_its_run(lab, worker, caplog):
    def talk(node):
        logging.getLogger("theirs").warning("Inside")
        node.result(None)

    caplog.handler.addFilter(RunFilter())
    client = lab.agent(talk)
    waited(client, run_id := client.start())
    logging.getLogger("theirs").warning("Outside")
    assert [(each.message, each.run_id) for each in caplog.records] == [("Inside", str(run_id)), ("Outside", "-")]


def test_a_stream_that_is_left_before_its_end_logs_nothing(lab, worker, caplog):
    def ask(node):
        node.get_human_input("More?", chunk="asked")

    client = lab.agent(ask)
    assert [each.value for each in collect(client.stream(client.start()), until=lambda chunk: True)] == ["asked"]
    assert caplog.records == []
