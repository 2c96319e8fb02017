"""`data/{Entity}/`: the records of whichever version is live."""

from typing import Any

from django.http import FileResponse, StreamingHttpResponse
from pydantic import StrictBool
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.idempotency import idempotent_write
from dynmodel.api.parameters import (
    asks_for_dry_run,
    is_dry_run,
    names_in,
    only_parameters,
    single_values,
    write_parameter,
)
from dynmodel.api.record_imports import import_file
from dynmodel.api.uploads import UploadParser
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.bodies import Body, JsonParser, validated
from dynmodel.http.downloads import download
from dynmodel.http.views import GatedViewSet
from dynmodel.records import Records
from dynmodel.records.access import Access
from dynmodel.records.bulk_writes import require_list
from dynmodel.records.filters import select_records
from dynmodel.records.idempotency.answers import ErasureAnswer, ReportAnswer
from dynmodel.records.querying.parameters import take_parameters
from dynmodel.records.querying.summaries import summary_page
from dynmodel.storage.state import ModelState, read_consistently
from dynmodel.transfer.exporting import CONTENT_TYPES, export, is_readable


class EraseRequest(Body):
    dry_run: StrictBool = False


class DeleteRequest(Body):
    ids: list[Any]


class RecordViewSet(GatedViewSet):
    permission_classes = (IsAuthenticated,)
    checks_entities = True
    parser_classes = (JsonParser, UploadParser)

    def list(self, request: Request, entity: str) -> Response:
        return Response(_records(request, entity).query(**single_values(request)))

    def retrieve(self, request: Request, entity: str, key: str) -> Response:
        records = _records(request, entity)
        expand, fields = (names_in(request, entity, name) for name in ("expand", "fields"))
        return _answer(records, records.get(key, expand=expand, fields=fields))

    def summary(self, request: Request, entity: str) -> Response:
        query = single_values(request, repeatable=("by", "value", "_by", "_value"))

        def read(state: ModelState) -> Response:
            entity_class, access = state.entity_class(entity), Access(request.user, state)
            access.require("view", entity_class.entity)
            return Response(summary_page(entity_class, access, query))

        return read_consistently(read)

    def history(self, request: Request, entity: str, key: str) -> Response:
        return Response(_records(request, entity).history(key, **only_parameters(request, "page", "size")))

    def export(self, request: Request, entity: str) -> StreamingHttpResponse:
        query = single_values(request)
        file_format = query.pop("format", "csv")
        if paging := [name for name in ("page", "size") if name in query]:
            raise InvalidArgumentError.for_fields({paging[0]: ["An export has every record that the filters match."]})

        def read(state: ModelState) -> StreamingHttpResponse:
            entity_class, access = state.entity_class(entity), Access(request.user, state)
            access.require("view", entity_class.entity)
            taken, filters = take_parameters(entity_class, query, "readable")
            records = select_records(entity_class, access, filters)
            if query.get("where") or query.get("_where"):
                # An export has no time limit, but a user's formula must have one.
                records.count()
            pieces = export(entity_class, access, records, file_format, readable=is_readable(taken.get("readable")))
            return download(request._request, pieces, f"{entity}.{file_format}", CONTENT_TYPES.get(file_format, ""))

        return read_consistently(read)

    def download(self, request: Request, entity: str, key: str, attribute: str, name: str) -> FileResponse:
        # Whatever a file claims to be, no browser is to run it under this site's name.
        headers = {
            "X-Content-Type-Options": "nosniff",
            "Content-Security-Policy": "sandbox",
            "Cache-Control": "private, no-cache",
        }
        content = _records(request, entity).open_file(key, attribute, name)
        return FileResponse(
            content, as_attachment=True, filename=name, content_type="application/octet-stream", headers=headers
        )

    @idempotent_write()
    def create(self, request: Request, entity: str) -> Response:
        records = _records(request, entity)
        return _answer(records, records.create(request.data, dry_run=is_dry_run(request)), 201)

    def create_many(self, request: Request, entity: str) -> Response:
        """Takes only a list, so that a typed client knows what it gets back."""
        require_list(request.data, "create")
        return self.create(request, entity)

    @idempotent_write()
    def update_many(self, request: Request, entity: str) -> Response:
        records = _records(request, entity)
        items: Any = request.data
        return _answer(records, records.update_many(items, dry_run=is_dry_run(request)))

    @idempotent_write()
    def upsert(self, request: Request, entity: str) -> Response:
        records, key = _records(request, entity), write_parameter(request, "key") or ""
        items: Any = request.data
        return _answer(records, records.upsert(items, key=key, dry_run=is_dry_run(request)))

    @idempotent_write()
    def delete_many(self, request: Request, entity: str) -> Response:
        records = _records(request, entity)
        records.delete_many(validated(DeleteRequest, request.data).ids, dry_run=is_dry_run(request))
        return _answer(records, None, 204)

    @idempotent_write()
    def update(self, request: Request, entity: str, key: str) -> Response:
        return _update(request, entity, key, whole=True)

    @idempotent_write()
    def partial_update(self, request: Request, entity: str, key: str) -> Response:
        return _update(request, entity, key, whole=False)

    @idempotent_write()
    def destroy(self, request: Request, entity: str, key: str) -> Response:
        records = _records(request, entity)
        records.delete(key, if_match=request.headers.get("If-Match"), dry_run=is_dry_run(request))
        return _answer(records, None, 204)

    @idempotent_write(ReportAnswer(("bad_rows", "columns", "notes")))
    def import_file(self, request: Request, entity: str) -> Response:
        return import_file(request, entity)

    @idempotent_write(ErasureAnswer())
    def erase(self, request: Request, entity: str, key: str) -> Response:
        records = _records(request, entity)
        dry_run = validated(EraseRequest, request.data).dry_run or asks_for_dry_run(request)
        return _answer(records, {"erased": records.erase(key, dry_run=dry_run)})

    @idempotent_write()
    def press(self, request: Request, entity: str, key: str, name: str) -> Response:
        records, if_match = _records(request, entity), request.headers.get("If-Match")
        return _answer(records, records.press(key, name, if_match=if_match, dry_run=is_dry_run(request)))


def _records(request: Request, entity: str) -> Records:
    return Records(entity, request.user, source="api")


def _update(request: Request, entity: str, key: str, *, whole: bool) -> Response:
    records, if_match = _records(request, entity), request.headers.get("If-Match")
    values: Any = request.data
    return _answer(records, records.update(key, values, if_match=if_match, whole=whole, dry_run=is_dry_run(request)))


def _answer(records: Records, body: Any, status: int = 200) -> Response:
    headers = {"Change-Set": records.change_set, "ETag": records.etag}
    return Response(body, status=status, headers={name: value for name, value in headers.items() if value})
