"""Where agents, and the things that they use, are declared."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

from agent.graph import registry
from agent.graph.definition import MAX_NAME_LENGTH, Agent, F, require_count, require_duration
from agent.graph.errors import GraphError
from agent.graph.objects import AgentObject
from agent.graph.stores import DocumentStore, KeyValueStore, PathStore
from agent.graph.stores.base import Declaration
from agent.graph.stores.documents import document_type

_CRON_FIELD = r"([\d*?/,#Ll-]|[A-Za-z]{3})+"


class Topology:
    """Make one in the `agents.py` of an installed app. Every process then knows what is declared on it."""

    def new_agent(
        self,
        name: str,
        *,
        max_steps: int = 1000,
        timeout: timedelta | None = None,
        managed: bool = False,
        observed: bool = True,
    ) -> Agent:
        """`max_steps` bounds the node calls in one run, and `timeout` its time less the waits for people.

        A `managed` agent is read-only on the generic routes and in the admin. No `after_finish` hook hears of the
        runs of one that is not `observed`, nor of any run that their nodes start.
        """
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
            raise GraphError(f"An agent's name goes into addresses, so {name!r} may hold only letters, digits and -_.")
        require_count("max_steps", max_steps, 1)
        require_duration("timeout", timeout)
        return registry.agents.add(name, Agent(name, max_steps, timeout, managed, observed))

    def declare_key_value_store(self, name: str, key_type: Any, value_type: Any) -> None:
        registry.stores.add(name, Declaration(KeyValueStore, name, key_type, value_type))

    def declare_document_store(
        self, name: str, key_type: Any, fields: Mapping[str, Any] | None = None, /, **more_fields: Any
    ) -> None:
        """Each key has a document with any of these fields, given by name and type."""
        if not (all_fields := {**(fields or {}), **more_fields}):
            raise GraphError(f"The document store {name!r} needs at least one field.")
        registry.stores.add(name, Declaration(DocumentStore, name, key_type, document_type(all_fields)))

    def declare_path_store(self, name: str, key_type: Any, value_type: Any) -> None:
        """Each key has nested dicts and lists, which are read and changed by path."""
        registry.stores.add(name, Declaration(PathStore, name, key_type, value_type))

    def declare_agent_object(self, name: str, value: Any, *, stream: bool = True) -> None:
        """With `stream` off, a Pydantic AI model is asked for whole replies and streams no chunks."""
        registry.objects.add(name, AgentObject(name, lambda: value, stream))

    def declare_agent_object_builder(self, name: str, builder: Callable[[], Any], *, stream: bool = True) -> None:
        """`builder()` is called on first use, once in each process. All its nodes then share the object."""
        if not callable(builder):
            raise GraphError(f"The builder of {name!r} must be a function. `declare_agent_object` takes a constant.")
        registry.objects.add(name, AgentObject(name, builder, stream))

    def periodic(self, name: str, *, cron: str) -> Callable[[F], F]:
        """Declares a function that one of the workers calls on a cron schedule."""
        if not isinstance(cron, str) or not re.fullmatch(rf"{_CRON_FIELD}( +{_CRON_FIELD}){{4,5}}", cron.strip()):
            raise GraphError(f"The cron of {name!r} needs five fields, or six with seconds first, such as '0 7 * * *'.")

        def declare(function: F) -> F:
            registry.periodic_jobs.add(name, registry.PeriodicJob(cron, function))
            return function

        return declare

    def after_finish(self, wants: Callable[[str], bool]) -> Callable[[F], F]:
        """Declares `hook(run)` for the finished runs of each agent whose name `wants` accepts.

        A worker calls it after the run has ended, in a transaction that commits exactly once. It can neither delay
        nor change the run. If it raises, it is called again later.
        """

        def declare(hook: F) -> F:
            name = f"{hook.__module__}.{hook.__qualname__}"[-MAX_NAME_LENGTH:]
            registry.observers.add(name, registry.Observer(wants, hook))
            return hook

        return declare
