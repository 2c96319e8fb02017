"""Makes a new run, for a client or for a node that starts a subagent."""

import json
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from datetime import timedelta
from typing import Any
from uuid import UUID

from agent.graph.definition import Agent, require_duration
from agent.graph.encoding import as_json
from agent.graph.engine.ledger import Ledger
from agent.graph.models import Run, RunTag
from dynmodel.errors import InvalidArgumentError

MAX_METADATA_KEYS = 100
#: Longer keys and values are kept, but runs cannot be found by them.
MAX_TAG_LENGTH = 250

#: The run whose node is at work in this context.
current_run: ContextVar[Run | None] = ContextVar("dynmodel_current_run", default=None)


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
    starter = current_run.get()
    observed = agent.observed and (starter is None or starter.observed)
    run = Run.objects.create(agent=agent.name, args=stored_args, metadata=stored_metadata, observed=observed, **columns)
    tags = ((key, tag_text(value)) for key, value in stored_metadata.items())
    RunTag.objects.bulk_create(
        RunTag(run=run, key=key, value=text) for key, text in tags if max(len(key), len(text)) <= MAX_TAG_LENGTH
    )
    ledger = Ledger(run, family)
    ledger.start(agent.timeout if timeout is None else timeout)
    return ledger


def tag_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
