"""The two agents. A run is given ids alone, and its result is a fixed sentence, so no trace holds a record's values."""

from datetime import datetime, timedelta

from agent.automations import outbox, schedules
from agent.automations.models import Delivery, Schedule
from agent.automations.outcomes import Outcome
from agent.automations.sending import prepare
from agent.graph import AgentNode, RunContext, RunStatus, Topology
from agent.graph.node import release_slot
from dynmodel.errors import NotFoundError
from dynmodel.records.automations.schedules import fire_schedule

#: For what has no limit of its own, such as a mail server that answers a byte at a time.
ATTEMPT_TIMEOUT = timedelta(seconds=60)

topology = Topology()
delivery = topology.new_agent(outbox.AGENT_NAME, managed=True, observed=False)
schedule = topology.new_agent(schedules.AGENT_NAME, managed=True, observed=False)
delivery.internal = schedule.internal = True
topology.periodic("dynmodel.sweep-deliveries", cron="*/5 * * * * *")(outbox.sweep)
topology.periodic("dynmodel.start-schedules", cron="* * * * *")(schedules.start_due_schedules)


@delivery.node("attempt", timeout=ATTEMPT_TIMEOUT)
def attempt(node: AgentNode, key: int) -> None:
    if (found := Delivery.objects.select_related("firing").filter(id=key, run_id=node.run_id).first()) is None:
        return node.result(Outcome(kind="skipped", text="It has been erased, or has come with a backup."))
    if callable(prepared := prepare(found)):
        release_slot(node)
        prepared = prepared()
    return node.result(prepared)


@delivery.on_finish
def record_outcome(run: RunContext) -> None:
    if run.status is RunStatus.SUCCEEDED:
        outcome = Outcome.model_validate(run.result)
    elif run.error_code == "NODE_TIMED_OUT":
        outcome = Outcome(kind="retry", text="The attempt took too long.")
    else:
        outcome = Outcome(kind="retry", text="The attempt broke off. The server's log has the cause.")
    outbox.record_outcome(run.metadata["delivery"], run.metadata["receiver"], run.id, outcome)


@schedule.node("fire", retries=12)
def fire(node: AgentNode, tick: datetime) -> None:
    """A retry passes over the records that have had this tick."""
    try:
        if found := Schedule.objects.filter(run_id=node.run_id).first():
            fire_schedule(found.entity, found.automation, tick)
    except NotFoundError:
        pass  # A publish has removed it meanwhile.
    node.result(None)


@schedule.on_finish
def record_end(run: RunContext) -> None:
    Schedule.objects.filter(run_id=run.id).update(run_id=None, has_failed=run.status is not RunStatus.SUCCEEDED)
