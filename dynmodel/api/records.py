"""`data/{Entity}/`: the records of whichever version is live."""

from typing import Any

from django.http import FileResponse, StreamingHttpResponse
from pydantic import StrictBool
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.parameters import asks_for_dry_run, only_parameters, single_values
from dynmodel.api.uploads import UploadParser
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.bodies import Body, JsonParser, validated
from dynmodel.http.downloads import download
from dynmodel.http.views import GatedViewSet
from dynmodel.records import Records
from dynmodel.records.access import Access
from dynmodel.records.filters import select_records
from dynmodel.storage.state import ModelState, read_consistently
from dynmodel.transfer.exporting import CONTENT_TYPES, export


class EraseRequest(Body):
    dry_run: StrictBool = False


class RecordViewSet(GatedViewSet):
    permission_classes = (IsAuthenticated,)
    parser_classes = (JsonParser, UploadParser)

    def list(self, request: Request, entity: str) -> Response:
        return Response(_records(request, entity).query(**single_values(request)))

    def retrieve(self, request: Request, entity: str, key: str) -> Response:
        records = _records(request, entity)
        return _answer(records, records.get(key))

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
            pieces = export(entity_class, access, select_records(entity_class, access, query), file_format)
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

    def create(self, request: Request, entity: str) -> Response:
        records = _records(request, entity)
        return _answer(records, records.create(request.data), 201)

    def update(self, request: Request, entity: str, key: str, partial: bool = False) -> Response:
        records, if_match = _records(request, entity), request.headers.get("If-Match")
        values: Any = request.data
        return _answer(records, records.update(key, values, if_match=if_match, whole=not partial))

    def partial_update(self, request: Request, entity: str, key: str) -> Response:
        return self.update(request, entity, key, partial=True)

    def destroy(self, request: Request, entity: str, key: str) -> Response:
        records = _records(request, entity)
        records.delete(key, if_match=request.headers.get("If-Match"))
        return _answer(records, None, 204)

    def erase(self, request: Request, entity: str, key: str) -> Response:
        records = _records(request, entity)
        dry_run = validated(EraseRequest, request.data).dry_run or asks_for_dry_run(request)
        return _answer(records, {"erased": records.erase(key, dry_run=dry_run)})


def _records(request: Request, entity: str) -> Records:
    return Records(entity, request.user, source="api")


def _answer(records: Records, body: Any, status: int = 200) -> Response:
    headers = {"Change-Set": records.change_set, "ETag": records.etag}
    return Response(body, status=status, headers={name: value for name, value in headers.items() if value})
