"""How long a person waits for a plan and a draft, and an event for its websocket."""

import asyncio
import json
import os
import time
from contextlib import AsyncExitStack
from statistics import median, quantiles

from websockets.asyncio.client import connect

from tests.benchmarks.figures import Figure, shown
from tests.benchmarks.project import new_project
from tests.support.server import read_events, run_path

SOCKETS, TRIES = 200, 40


def spread(work, seconds):
    detail = f"median of {len(seconds)}; 95% within {shown(quantiles(seconds, n=20)[-1])}"
    return Figure(work, median(seconds) * 1000, "ms", detail)


def converse(client):
    start = time.perf_counter()
    run = client.submit("create entity Customer with name (required), email (email, unique)")
    with client.socket(run) as socket:
        read_events(socket, "PlanProposed")
        planned = time.perf_counter()
        client.call("POST", f"{run_path(run)}approve/", expect=202)
        read_events(socket, "DraftReady")
        return planned - start, time.perf_counter() - planned


async def delays(client, runs):
    """From the moment a node streams a chunk until each socket on its run has it. `runs` has one for each socket."""

    def answer(run):
        path = f"agents/clock/runs/{run}/"
        while not (pending := client.call("GET", path)["pending_inputs"]):
            pass
        client.call("POST", f"{path}inputs/{pending[0]['request_id']}/", {"answer": "Now."}, expect=202)

    async def delay(socket):
        sent = json.loads(await socket.recv())["value"]
        return time.time() - sent

    async with AsyncExitStack() as stack:
        sockets, found = [], []
        for run in runs:
            url = f"{client.url.replace('http', 'ws')}/ws/v1/agents/clock/runs/{run}/chunks/"
            sockets.append(await stack.enter_async_context(connect(url, additional_headers=client.headers, proxy=None)))
        for run in runs[:TRIES]:
            listeners = (delay(socket) for each, socket in zip(runs, sockets, strict=True) if each == run)
            found += (await asyncio.gather(asyncio.to_thread(answer, run), *listeners))[1:]
        return found


def measure_on(title, *, apart):
    with new_project() as project:
        project.env["DYNMODEL_APPS"] = "tests.benchmarks.chain"
        if not apart:
            project.env.pop("REDIS_URL", None)
        client = project.client(project.serve(*["--no-worker"] * apart))
        if apart:
            project.start("worker")
        plans, drafts = zip(*[converse(client) for _ in range(TRIES + 3)][3:], strict=True)
        yield spread(f"Submit to plan, {title}", plans)
        yield spread(f"Approve to draft, {title}", drafts)
        start = ("POST", "agents/clock/runs/", {"args": []}, 202)
        own, *others = [client.call(*start)["run_id"] for _ in range(SOCKETS + 1)]
        yield spread(f"An event, 200 websockets on a run each, {title}", asyncio.run(delays(client, others)))
        yield spread(f"An event, 200 websockets on one run, {title}", asyncio.run(delays(client, [own] * SOCKETS)))


def measure():
    yield from measure_on("one process", apart=False)
    if os.environ.get("DATABASE_URL") and os.environ.get("REDIS_URL"):
        yield from measure_on("server and worker apart", apart=True)
