"""`data/{Entity}/`: the records of whichever version is live."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import IntegrityError
from django.db.models import ProtectedError, QuerySet
from django.http import FileResponse, StreamingHttpResponse
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.filters import select_records
from dynmodel.api.record_json import RecordWriter
from dynmodel.api.uploads import UploadParser
from dynmodel.errors import InvalidArgumentError, NotFoundError
from dynmodel.http.bodies import JsonParser
from dynmodel.http.downloads import download
from dynmodel.http.paging import MAX_SIZE, PageRequest
from dynmodel.http.views import GatedViewSet
from dynmodel.schema.document import Action
from dynmodel.schema.names import quote
from dynmodel.storage.access import Access
from dynmodel.storage.entity_class import EntityClass
from dynmodel.storage.locks import writing_rows
from dynmodel.storage.reading import RecordReader
from dynmodel.storage.records import is_record_id, protection, refusing_deep_cascades
from dynmodel.storage.saving import RACE
from dynmodel.storage.state import ModelState, read_consistently
from dynmodel.transfer.exporting import CONTENT_TYPES, export


class RecordViewSet(GatedViewSet):
    permission_classes = (IsAuthenticated,)
    parser_classes = (JsonParser, UploadParser)

    def list(self, request: Request, entity: str) -> Response:
        def read(state: ModelState) -> Any:
            entity_class, access = self._permitted(state, entity, "view")
            reader, query = RecordReader(entity_class, access), request.query_params
            page = PageRequest.from_query(query).fetch(reader.rows(select_records(entity_class, access, query)), tuple)
            return page.model_copy(update={"results": tuple(reader.dump(page.results))})

        return Response(read_consistently(read))

    def retrieve(self, request: Request, entity: str, key: str) -> Response:
        def read(state: ModelState) -> Any:
            entity_class, access = self._permitted(state, entity, "view")
            reader = RecordReader(entity_class, access)
            return reader.dump([_get(reader.rows(entity_class.model.objects.all()), entity, key)])[0]

        return Response(read_consistently(read))

    def export(self, request: Request, entity: str) -> StreamingHttpResponse:
        query = request.query_params.copy()
        file_format = query.pop("format", ["csv"])[-1]
        if paging := [name for name in ("page", "size") if name in query]:
            raise InvalidArgumentError.for_fields({paging[0]: ["An export has every record that the filters match."]})

        def read(state: ModelState) -> StreamingHttpResponse:
            entity_class, access = self._permitted(state, entity, "view")
            pieces = export(entity_class, access, select_records(entity_class, access, query), file_format)
            return download(request._request, pieces, f"{entity}.{file_format}", CONTENT_TYPES.get(file_format, ""))

        return read_consistently(read)

    def download(self, request: Request, entity: str, key: str, attribute: str, name: str) -> FileResponse:
        def read(state: ModelState) -> Any:
            entity_class, access = self._permitted(state, entity, "view")
            each = entity_class.fields.get(attribute)
            if each is None or each.attribute.type != "file":
                raise NotFoundError(f"{entity} has no file attribute named {quote(attribute)}.")
            if not access.may_see(each):
                raise PermissionDenied(f"None of your groups may view {entity}.{attribute}.")
            return getattr(_get(entity_class.model.objects.all(), entity, key), each.name)

        stored = read_consistently(read)
        if not stored or stored.name.rpartition("/")[2] != name or not stored.storage.exists(stored.name):
            raise NotFoundError(f"{entity} {key} has no file named {quote(name)}.")
        # Whatever a file claims to be, no browser is to run it under this site's name.
        headers = {
            "X-Content-Type-Options": "nosniff",
            "Content-Security-Policy": "sandbox",
            "Cache-Control": "private, no-cache",
        }
        content = stored.storage.open(stored.name).file
        return FileResponse(
            content, as_attachment=True, filename=name, content_type="application/octet-stream", headers=headers
        )

    def create(self, request: Request, entity: str) -> Response:
        data: Any = request.data
        if isinstance(data, list) and len(data) > MAX_SIZE:
            raise InvalidArgumentError(f"One request may create {MAX_SIZE} records at most; this has {len(data):,}.")
        with self._writing(entity, "add") as (entity_class, access):
            writer, reader = RecordWriter(entity_class, access), RecordReader(entity_class, access)
            if not isinstance(data, list):
                return Response(reader.read([writer.write(entity_class.model(), data)])[0], status=201)
            saved = [writer.write(entity_class.model(), item, prefix=f"{at}.") for at, item in enumerate(data)]
            return Response(reader.read(saved), status=201)

    def update(self, request: Request, entity: str, key: str, partial: bool = False) -> Response:
        data = request.data
        with self._writing(entity, "change") as (entity_class, access):
            record = _get(entity_class.model.objects.select_for_update(), entity, key)
            RecordWriter(entity_class, access).write(record, data, partial=partial)
            return Response(RecordReader(entity_class, access).read([record])[0])

    def partial_update(self, request: Request, entity: str, key: str) -> Response:
        return self.update(request, entity, key, partial=True)

    def destroy(self, request: Request, entity: str, key: str) -> Response:
        with self._writing(entity, "delete") as (entity_class, _), refusing_deep_cascades():
            try:
                _get(entity_class.model.objects.select_for_update(), entity, key).delete()
            except ProtectedError as error:
                raise protection(error, f"{entity} {key}") or error from None
        return Response(status=204)

    def _permitted(self, state: ModelState, entity: str, action: Action) -> tuple[EntityClass, Access]:
        entity_class, access = state.entity_class(entity), Access(self.request.user, state)
        if not access.may(action, entity_class.entity):
            raise PermissionDenied(f"None of your groups may {action} records of {entity}.")
        return entity_class, access

    @contextmanager
    def _writing(self, entity: str, action: Action) -> Iterator[tuple[EntityClass, Access]]:
        try:
            with writing_rows() as state:
                yield self._permitted(state, entity, action)
        except IntegrityError:
            # Validation passed, so another request got in between it and the commit.
            raise InvalidArgumentError(str(RACE)) from None


def _get(records: QuerySet[Any, Any], entity: str, key: str) -> Any:
    for found in records.filter(pk=int(key)) if is_record_id(key) else ():
        return found
    raise NotFoundError(f"{entity} has no record {quote(key)}.")
