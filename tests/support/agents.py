"""Agents that last for one test."""

from datetime import timedelta

from agent.graph import AgentClient, Topology

WAIT = timedelta(seconds=60)


class Lab(Topology):
    def agent(self, function, name=None, **options):
        """A client for an agent of this one node, which may emit to itself."""
        name = name or function.__name__.strip("<>")
        self.new_agent(name).node("only", to=["only"], **{"backoff": timedelta(0), **options})(function)
        return AgentClient(name)


def waited(client, run_id):
    return client.wait(run_id, max_wait=WAIT)


def ended(client, run_id):
    list(client.stream(run_id))
    return client.state(run_id)


def answer(client, run_id, text):
    [request] = waited(client, run_id).pending_inputs
    client.answer(run_id, request.request_id, text)
    return request


def streamed(client, run_id):
    return [("reset", each.reset_from) if each.reset else each.value for each in client.stream(run_id)]


def operations(client, run_id, type=None):
    return client.nested_ops(run_id, type=type, size=200).results
