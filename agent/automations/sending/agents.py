"""Starts an agent with the name of the record's entity and the record's id."""

from contextvars import Context

from django.db import transaction

from agent.automations.models import Delivery
from agent.automations.outcomes import Outcome
from agent.graph import AgentClient
from agent.graph.models import Run
from agent.graph.users import active_user
from dynmodel.errors import InvalidArgumentError, NotFoundError
from dynmodel.receivers import receivers
from dynmodel.records.automations.running import MAX_DEPTH
from dynmodel.storage.state import current_state

_STARTED = Outcome(kind="delivered", text="The agent has been started.")


def start_agent(delivery: Delivery) -> Outcome:
    """On behalf of the firing's actor. The run's id is fixed beforehand, so a repeat starts no second one."""
    firing, name, user = delivery.firing, delivery.step["name"], None
    assert delivery.agent_run_id is not None
    if Run.objects.filter(id=delivery.agent_run_id).exists():
        return _STARTED
    if name not in receivers().agents:
        return Outcome(kind="retry", text="There is no agent of this name that an automation may start.")
    if delivery.depth > MAX_DEPTH:
        return Outcome(kind="failed", text=f"{MAX_DEPTH} agents have started one another through automations.")
    if (entity_class := current_state().class_with(firing.entity)) is None:
        raise NotFoundError("The entity has been removed.")
    if firing.actor_key is not None and (user := active_user(firing.actor_key, delivery.actor_scope)) is None:
        return Outcome(kind="failed", text="The user on whose behalf it would run is deleted or not active.")
    entity, start = entity_class.entity.name, AgentClient(name).start
    metadata = {"automation": firing.automation, "entity": entity, "id": firing.record_id}
    try:
        with transaction.atomic():
            # In an empty context, or it would be hidden from evaluators as this run is.
            Context().run(start, entity, firing.record_id, run_id=delivery.agent_run_id, metadata=metadata, user=user)
            Run.objects.filter(id=delivery.agent_run_id).update(automation_depth=delivery.depth)
    except InvalidArgumentError:
        return Outcome(kind="failed", text="The agent's first node does not take an entity's name and a record's id.")
    return _STARTED
