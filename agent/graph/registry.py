"""Everything that this process's topologies have declared. Names are shared by all of them."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from agent.graph.definition import Agent, require_name
from agent.graph.errors import GraphError
from dynmodel.conf import installation_zone

if TYPE_CHECKING:
    from django.db.models import QuerySet

    from agent.graph.engine.ledger import Ledger
    from agent.graph.models import HumanInput, Run, RunOrigin
    from agent.graph.objects import AgentObject
    from agent.graph.replay.journal import Journal
    from agent.graph.stores.base import Declaration

T = TypeVar("T")


@dataclass(frozen=True)
class PeriodicJob:
    cron: str
    call: Callable[[], None]

    def repeats_at(self, moment: datetime) -> bool:
        """Whether the cron names hours of the day, and matches `moment` a second time as the clocks go back."""
        hours = self.cron.split()[-4]
        return not hours.startswith("*") and bool(moment.astimezone(UTC).astimezone(installation_zone()).fold)


@dataclass(frozen=True)
class Observer:
    wants: Callable[[str], bool]
    call: Callable[[Any], None]
    #: For the hook that drives experiments: it hears of all their runs and of no others. Other hooks hear of none.
    of_experiments: bool = False

    def hears_of(self, run: "Run") -> bool:
        is_its_kind = self.of_experiments if run.experiment_id else run.observed and not self.of_experiments
        return is_its_kind and self.wants(run.agent)


class RecordSource(Protocol):
    """The runtime knows no data model, so the app above it plugs this in."""

    def open(self, entity: str, journal: "Journal | None") -> Any: ...

    def origin_of(self, entity: str, id: int | str) -> str: ...

    def hold_off_erasure(self) -> None:
        """Until the transaction ends."""

    def hidden_among(self, user: Any, origins: "QuerySet[RunOrigin]") -> "QuerySet[RunOrigin]": ...


class Names(dict[str, T]):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self._kind = kind

    def add(self, name: str, item: T) -> T:
        require_name(name, self._kind)
        if name in self:
            raise GraphError(f"There is already {self._kind} named {name!r}.")
        self[name] = item
        return item

    def __missing__(self, name: str) -> T:
        hints = [f" Did you mean {each!r}?" for each in difflib.get_close_matches(str(name), list(self), 1)]
        raise GraphError(f"There is no {self._kind.partition(' ')[2]} named {name!r}.{''.join(hints)}")


agents: Names[Agent] = Names("an agent")
stores: "Names[Declaration]" = Names("a store")
objects: "Names[AgentObject]" = Names("an agent object")
periodic_jobs: Names[PeriodicJob] = Names("a periodic job")
observers: Names[Observer] = Names("an after_finish hook")
record_source: RecordSource
#: Closes a question of an experiment's run, or ends the run, in the transaction that asks.
answer_in_experiment: "Callable[[Ledger, HumanInput], None]"


def is_managed(agent_name: str) -> bool:
    return agent_name in agents and agents[agent_name].managed


def internal_names() -> list[str]:
    return [name for name, agent in agents.items() if agent.internal]
