"""`data/{Entity}/import/`: the rows of a file into an entity that exists."""

from typing import Annotated, Any

from django.core.files.uploadedfile import UploadedFile
from pydantic import Field, Json, WithJsonSchema
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.openapi.actions import BINARY
from dynmodel.api.parameters import is_dry_run, only_parameters
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.bodies import validated
from dynmodel.records.access import Access
from dynmodel.storage.state import current_state
from dynmodel.transfer.importing_into import import_into, require_may_import
from dynmodel.transfer.options import Options, Reading
from dynmodel.transfer.staging import Stage


class RecordImportForm(Reading):
    file: Annotated[Any, WithJsonSchema(BINARY)]
    key: str | None = Field(None, description="The attribute, or `id`, by which a row finds its record.")
    sheet: str | None = Field(None, description="Which sheet or table, if the file has several.")
    columns: Json[dict[str, str | None]] | None = Field(
        None, description="By header: an attribute, `link.attribute`, or null to leave the column out."
    )
    skip_bad_rows: bool = False
    fire_automations: bool = Field(False, description="Whether each row sets its automations off.")


def import_file(request: Request, entity: str) -> Response:
    state = current_state()
    require_may_import(Access(request.user, state), state.entity_class(entity))
    form = _form(request)
    with Stage.receiving([form.file]) as stage:
        result, change_set = import_into(
            request.user,
            entity,
            stage.files[0],
            Options(**form.model_dump(include=set(Reading.model_fields))),
            key=form.key,
            sheet=form.sheet,
            columns=form.columns,
            skip_bad_rows=form.skip_bad_rows,
            fire_automations=form.fire_automations,
            dry_run=is_dry_run(request),
        )
        stage.remove()
    return Response(result.model_dump(), headers={"Change-Set": str(change_set)} if change_set else None)


def _form(request: Request) -> RecordImportForm:
    """The options may be in the address too. A misspelt `key` is refused, since ignoring it would add every row."""
    data: Any = request.data
    files = data.getlist("file") if hasattr(data, "getlist") else []
    if len(files) != 1 or not isinstance(files[0], UploadedFile):
        raise InvalidArgumentError.for_fields({"file": ["Send one file, as multipart/form-data."]})
    query = only_parameters(request, "dry_run", "_dry_run", *(RecordImportForm.model_fields.keys() - {"file"}))
    given = {name: value for name, value in query.items() if name in RecordImportForm.model_fields} | data.dict()
    # A form has no null, so an empty value stands for one that is left out.
    return validated(RecordImportForm, {name: value for name, value in given.items() if value != ""})
