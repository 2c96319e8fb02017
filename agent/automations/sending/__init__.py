"""One attempt at each kind of outside step."""

from collections.abc import Callable

from agent.automations.models import Delivery
from agent.automations.outcomes import Outcome
from agent.automations.sending.agents import start_agent
from agent.automations.sending.emails import prepare_email
from agent.automations.sending.webhooks import prepare_webhook
from dynmodel.errors import NotFoundError


def prepare(delivery: Delivery) -> Outcome | Callable[[], Outcome]:
    """Does all that needs the database. If a receiver is to be waited for, it returns the function that does so."""
    try:
        match delivery.step["kind"]:
            case "webhook":
                return prepare_webhook(delivery)
            case "email":
                return prepare_email(delivery)
            case "agent":
                return start_agent(delivery)
    except NotFoundError:
        return Outcome(kind="failed", text="The record's entity has been removed from the model.")
