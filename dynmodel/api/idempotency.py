"""The header `Idempotency-Key`, as decorators for a viewset's methods.

The key, the work and the answer share one transaction, so a crash or a lost answer leaves all of them or none. A
refusal rolls the key back with the rest, and the request can then be corrected and sent with the same key.
"""

import json
from collections.abc import Callable
from functools import wraps
from hashlib import sha256
from typing import Any, TypeVar, cast

from django.core.files import File
from django.db import transaction
from django.utils.datastructures import MultiValueDict
from pydantic_core import from_json
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.parameters import is_dry_run
from dynmodel.http.bodies import JsonRenderer
from dynmodel.records.access import Access
from dynmodel.records.door import door_transaction
from dynmodel.records.idempotency.answers import Answer, AnswerKind, Kept, RecordsAnswer
from dynmodel.records.idempotency.keys import claim_key
from dynmodel.records.idempotency.models import IdempotencyKey
from dynmodel.records.rules.retries import retry_deadlocks

KEY_HEADER, REPLAYED_HEADER = "Idempotency-Key", "Idempotent-Replayed"

Method = TypeVar("Method", bound=Callable[..., Response])


def idempotent_start(method: Method) -> Method:
    """For a method that only writes to the database, and whose answer holds no value of a record."""

    @wraps(method)
    def call(view: Any, request: Request, *args: Any, **route: Any) -> Response:
        if (key := request.headers.get(KEY_HEADER)) is None:
            return method(view, request, *args, **route)
        fingerprint = _fingerprint(request)
        with transaction.atomic():
            row, is_new = claim_key(request.user, key, fingerprint)
            if not is_new:
                return _replayed(row, Answer(from_json(row.outline)))
            response = method(view, request, *args, **route)
            _store(row, response, Kept(response.data))
            return response

    return cast(Method, call)


def idempotent_write(kind: AnswerKind | None = None) -> Callable[[Method], Method]:
    """For a method that writes records, and answers with a `Change-Set` header unless it was a dry run.

    By default its answer is a record or a list of records of the route's `entity`, or has no body.
    """
    answers = kind or RecordsAnswer()

    def decorate(method: Method) -> Method:
        @wraps(method)
        def call(view: Any, request: Request, *args: Any, **route: Any) -> Response:
            if (key := request.headers.get(KEY_HEADER)) is None or is_dry_run(request):
                return method(view, request, *args, **route)
            return _write_once(
                request,
                key,
                _fingerprint(request),
                answers,
                view.kwargs.get("entity"),
                lambda: method(view, request, *args, **route),
            )

        return cast(Method, call)

    return decorate


@retry_deadlocks
def _write_once(
    request: Request, key: str, fingerprint: bytes, kind: AnswerKind, entity: str | None, write: Callable[[], Response]
) -> Response:
    with door_transaction(request.user, "api") as current:
        state = current.state
        row, is_new = claim_key(request.user, key, fingerprint)
        if not is_new:
            entity_class = state.class_with(row.entity or "")
            if entity_class:
                current.access.require_in_scope(entity_class.entity)
            kept = Kept(from_json(row.outline), row.values and from_json(row.values))
            return _replayed(row, kind.replay(current.access, entity_class, kept))
        response = write()
        if "Change-Set" not in response:
            transaction.set_rollback(True)
            return response
        entity_class = state.classes.get(entity or "")
        row.entity, row.change_set = entity_class.entity.uid if entity_class else None, current.change_set
        # The write's own `Access` remembers which rows were hidden before it.
        access = Access(request.user, state)
        _store(row, response, kind.keep(access, entity_class, Answer(response.data, response.get("ETag"))))
        return response


def _store(row: IdempotencyKey, response: Response, kept: Kept) -> None:
    outline, values = (JsonRenderer().render(part).decode() for part in kept)
    row.status, row.outline, row.values = response.status_code, outline or "null", values or None
    row.save(force_update=True)


def _replayed(row: IdempotencyKey, answer: Answer) -> Response:
    headers = {REPLAYED_HEADER: "true", "Change-Set": row.change_set, "ETag": answer.etag}
    return Response(answer.body, row.status, headers={name: str(value) for name, value in headers.items() if value})


def _fingerprint(request: Request) -> bytes:
    """From what the request says and not from its bytes, since a form gets a new boundary each time that it is sent."""
    body: Any = None if request.method == "DELETE" else request.data
    body = dict(body.lists()) if isinstance(body, MultiValueDict) else body
    parts = [request.method, request.path, dict(request.query_params.lists()), request.headers.get("If-Match"), body]
    return json.dumps(parts, sort_keys=True, default=_describe).encode()


def _describe(value: Any) -> Any:
    if not isinstance(value, File):
        return [repr(value)]
    content = sha256()
    for chunk in value.chunks():
        content.update(chunk)
    value.seek(0)
    return [value.name, content.hexdigest()]
