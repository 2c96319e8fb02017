"""What automations send out of the database. More of that needs consent, and a receiver that is missing is named."""

import json
from collections.abc import Iterator, Sequence
from hashlib import sha256

from dynmodel.receivers import Receivers, receivers
from dynmodel.review.automations.revisions import Revision, formulas_of
from dynmodel.schema import Finding, Severity
from dynmodel.schema.automations.parts import Automation, Step
from dynmodel.schema.names import in_words, quote, suggest

SENDS_DATA_OUT = "SENDS_DATA_OUT"


def check_sending(revisions: Sequence[Revision]) -> Iterator[Finding]:
    sending = [each for each in revisions if each.automation.outside_steps]
    for revision in sending:
        yield from _ask_for_consent(revision)
    if sending:
        known = receivers()
        yield from (finding for each in sending for finding in _missing(each, known))


def _ask_for_consent(revision: Revision) -> Iterator[Finding]:
    automation, live = revision.automation, revision.live
    if live is None or not live.outside_steps:
        opening = f"{revision.title} will send data out."
    elif causes := list(_growth(revision, live)):
        opening = f"{revision.title} may send more than it does now, or to somebody else: {'; '.join(causes)}."
    else:
        return
    acts = ", and ".join(dict.fromkeys(map(_in_words, automation.outside_steps)))
    message = f"{opening} {_occasion(automation)}, it {acts}. What has been sent cannot be undone."
    # What it sends is in the id, so that agreeing to one receiver is no consent to another.
    digest = sha256(json.dumps([message, automation.as_json()], sort_keys=True).encode()).hexdigest()[:12]
    finding = revision.finding(SENDS_DATA_OUT, message, severity=Severity.CONFIRM)
    yield finding.model_copy(update={"id": f"{SENDS_DATA_OUT}:{revision.entity.name}:{automation.name}:{digest}"})


def _growth(revision: Revision, live: Automation) -> Iterator[str]:
    """Whether one condition is narrower than another cannot be told, so any other one counts."""
    now, entity, layout = revision.automation, revision.entity, revision.migration.layout
    if any(now.outside_steps.count(each) > live.outside_steps.count(each) for each in now.outside_steps):
        yield "a step that sends is new or changed"
    elif _sets_before_sending(now) != _sets_before_sending(live):
        yield "it sets other values, which may be sent"
    if (now.trigger, now.cron) != (live.trigger, live.cron):
        yield "it fires at other times"
    if live.when is not None and (now.when != live.when or revision.means_otherwise(revision.condition)):
        yield "its `when` may hold for other records"
    if added := set(now.groups) - set(live.groups):
        yield f"{in_words(added)} may press it too"
    sent = (formula for step in now.do if not step.create for _, formula in formulas_of(layout, entity, step))
    if any(map(revision.means_otherwise, sent)):
        yield "a formula attribute that it reads has changed"
    before = revision.migration.state.class_with(entity.uid)
    if before and any(step.webhook for step in now.do):
        known = {each.uid for each in before.entity.all_attributes if not each.formula}
        if new := {each.name for each in entity.all_attributes if not each.formula and each.uid not in known}:
            yield f"its webhook will also get {in_words(new)}"


def _sets_before_sending(automation: Automation) -> list[Step]:
    """An email reads what earlier steps have set. A webhook or an agent follows them all."""
    emails = [position for position, step in enumerate(automation.do) if step.email is not None]
    end = emails[-1] if len(emails) == len(automation.outside_steps) else None
    return [step for step in automation.do[:end] if step.set]


def _occasion(automation: Automation) -> str:
    record = f"a record where {automation.when}" if automation.when else "a record"
    return {
        "create": f"When somebody adds {record}",
        "change": f"When somebody changes {record}",
        "delete": f"When somebody deletes {record}",
        "button": f"When its button is pressed on {record}",
        "schedule": f"On the schedule {automation.cron}, for each{record.removeprefix('a')}",
    }[automation.trigger]


def _in_words(step: Step) -> str:
    if step.webhook:
        return f"calls the webhook {step.webhook} with the record's values"
    return f"starts the agent {step.agent} on the record" if step.agent else f"sends an email to {step.email}"


def _missing(revision: Revision, known: Receivers) -> Iterator[Finding]:
    """Advice, since a model is often published before its settings are made, and deliveries wait for them."""
    if not known.can_deliver:
        message = f"{revision.title} has steps that nothing will carry out. Add the app `agent` to INSTALLED_APPS."
        yield revision.finding("RECEIVER_MISSING", message)
        return
    problems: dict[str, int] = {}
    for position, step in enumerate(revision.automation.do):
        if (name := step.webhook) and name not in known.webhooks:
            problem = f"calls the webhook {quote(name)}, which DYNMODEL_WEBHOOKS does not name."
            problems.setdefault(problem + suggest(name, sorted(known.webhooks)), position)
        elif (name := step.agent) and name not in known.agents:
            problem = f"starts the agent {quote(name)}, and there is none of that name that an automation may start."
            problems.setdefault(problem + suggest(name, sorted(known.agents)), position)
        elif step.email and not known.has_mail_server:
            problem = "sends an email, but no mail server is set. Name one in EMAIL_URL, or in Django's settings."
            problems.setdefault(problem, position)
    for problem, position in problems.items():
        message = f"{revision.title} {problem} Until that is mended, the step is tried for about a day and then fails."
        yield revision.finding("RECEIVER_MISSING", message, "do", position)
