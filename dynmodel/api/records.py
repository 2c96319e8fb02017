"""`data/{Entity}/`: the records of whichever version is live."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import IntegrityError
from django.db.models import ProtectedError, QuerySet
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.filters import select_records
from dynmodel.api.record_json import RecordReader, write_record
from dynmodel.errors import InvalidArgumentError, NotFoundError, ProtectedRecordError
from dynmodel.http.paging import MAX_SIZE, PageRequest
from dynmodel.http.views import GatedViewSet
from dynmodel.schema.document import Action
from dynmodel.schema.names import counted, quote
from dynmodel.storage.classes import EntityClass
from dynmodel.storage.locks import writing_rows
from dynmodel.storage.records import is_allowed, is_record_id, refusing_deep_cascades
from dynmodel.storage.state import ModelState, read_consistently


class RecordViewSet(GatedViewSet):
    permission_classes = (IsAuthenticated,)

    def list(self, request: Request, entity: str) -> Response:
        def read(state: ModelState) -> Any:
            entity_class = self._permitted(state, entity, "view")
            reader, query = RecordReader(entity_class), request.query_params
            return PageRequest.from_query(query).fetch(reader.rows(select_records(entity_class, query)), reader.dump)

        return Response(read_consistently(read))

    def retrieve(self, request: Request, entity: str, key: str) -> Response:
        def read(state: ModelState) -> Any:
            entity_class = self._permitted(state, entity, "view")
            reader = RecordReader(entity_class)
            return reader.dump(_get(reader.rows(entity_class.model.objects.all()), entity, key))

        return Response(read_consistently(read))

    def create(self, request: Request, entity: str) -> Response:
        data: Any = request.data
        if isinstance(data, list) and len(data) > MAX_SIZE:
            raise InvalidArgumentError(f"One request may create {MAX_SIZE} records at most; this has {len(data):,}.")
        with self._writing(entity, "add") as entity_class:
            if not isinstance(data, list):
                return Response(write_record(entity_class, entity_class.model(), data), status=201)
            created = [
                write_record(entity_class, entity_class.model(), item, prefix=f"{position}.")
                for position, item in enumerate(data)
            ]
            return Response(created, status=201)

    def update(self, request: Request, entity: str, key: str, partial: bool = False) -> Response:
        data = request.data
        with self._writing(entity, "change") as entity_class:
            record = _get(entity_class.model.objects.select_for_update(), entity, key)
            return Response(write_record(entity_class, record, data, partial=partial))

    def partial_update(self, request: Request, entity: str, key: str) -> Response:
        return self.update(request, entity, key, partial=True)

    def destroy(self, request: Request, entity: str, key: str) -> Response:
        with self._writing(entity, "delete") as entity_class, refusing_deep_cascades():
            try:
                _get(entity_class.model.objects.select_for_update(), entity, key).delete()
            except ProtectedError as error:
                holders = sorted({each._entity_class.entity.name for each in error.protected_objects})  # type: ignore[attr-defined]
                raise ProtectedRecordError(
                    f"{entity} {key} is still needed by {counted(len(error.protected_objects), 'record')} of "
                    f"{', '.join(holders)}. Delete those first, or point them elsewhere."
                ) from None
        return Response(status=204)

    def _permitted(self, state: ModelState, entity: str, action: Action) -> EntityClass:
        entity_class = state.entity_class(entity)
        if not is_allowed(self.request.user, entity_class.entity, action):
            raise PermissionDenied(f"None of your groups may {action} records of {entity}.")
        return entity_class

    @contextmanager
    def _writing(self, entity: str, action: Action) -> Iterator[EntityClass]:
        try:
            with writing_rows() as state:
                yield self._permitted(state, entity, action)
        except IntegrityError:
            # Validation passed, so another request got in between it and the commit.
            message = "Another request has just taken a unique value or changed a linked record. Nothing was saved."
            raise InvalidArgumentError(message) from None


def _get(records: QuerySet[Any, Any], entity: str, key: str) -> Any:
    found = records.filter(pk=int(key)).first() if is_record_id(key) else None
    if found is None:
        raise NotFoundError(f"{entity} has no record {quote(key)}.")
    return found
