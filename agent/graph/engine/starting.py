"""Makes a new run, for a client or for a node that starts a subagent."""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from agent.graph.definition import Agent, require_duration
from agent.graph.encoding import as_json
from agent.graph.engine.ledger import Ledger
from agent.graph.isolation import experiment_columns
from agent.graph.models import Run, RunOrigin, RunTag
from agent.graph.users import current_run
from dynmodel.errors import InvalidArgumentError

MAX_METADATA_KEYS = 100
#: Longer keys and values are kept, but runs cannot be found by them.
MAX_TAG_LENGTH = 250


def start_run(
    agent: Agent,
    args: Sequence[Any],
    metadata: Mapping[str, Any] | None,
    timeout: timedelta | None,
    family: dict[UUID, Ledger],
    **columns: Any,
) -> Ledger:
    """Within a transaction. Arguments that the entry node cannot take are refused here."""
    agent.check()
    require_duration("timeout", timeout)
    stored_args, stored_metadata = as_json(args), as_json(dict(metadata or {}))
    agent.entry.parameters.parse(as_json(stored_args))
    if len(stored_metadata) > MAX_METADATA_KEYS:
        raise InvalidArgumentError.for_fields({"metadata": [f"Expected at most {MAX_METADATA_KEYS} keys."]})
    ledger = create_run(agent, stored_args, stored_metadata, family, **columns)
    ledger.start(agent.timeout if timeout is None else timeout)
    return ledger


def create_run(
    agent: Agent, args: list[Any], metadata: dict[str, Any], family: dict[UUID, Ledger], **columns: Any
) -> Ledger:
    """With what it inherits from the run whose node is calling. It has no task yet."""
    # An internal run, such as a delivery that a node's write sets off, is given nothing of that node's.
    starter = None if agent.internal else current_run.get()
    observed = agent.observed and (starter is None or starter.observed)
    columns.setdefault("user_key", starter and starter.user_key)
    columns.setdefault("user_scope", starter and starter.user_scope)
    columns.setdefault("automation_depth", starter.automation_depth if starter else 0)
    columns = experiment_columns(columns.setdefault("id", uuid4())) | columns
    run = Run.objects.create(agent=agent.name, args=args, metadata=metadata, observed=observed, **columns)
    if starter and run.root_id is None:
        # Its arguments may repeat whatever its starter was given.
        names = RunOrigin.objects.filter(run=starter.root_id or starter.id).values_list("name", flat=True)
        RunOrigin.objects.bulk_create((RunOrigin(run=run, name=name) for name in names), batch_size=400)
    tags = ((key, tag_text(value)) for key, value in metadata.items())
    RunTag.objects.bulk_create(
        RunTag(run=run, key=key, value=text) for key, text in tags if max(len(key), len(text)) <= MAX_TAG_LENGTH
    )
    return Ledger(run, family)


def current_root_id() -> UUID | None:
    """The id of the run whose node is calling, or for a subagent that of the run at the top. None outside a node."""
    run = current_run.get()
    return (run.root_id or run.id) if run else None


def tag_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
