"""`imports/`: files in, a snapshot out; then that snapshot in, and the rows loaded."""

from typing import Any
from uuid import UUID

from django.core.files.uploadedfile import UploadedFile
from pydantic import BaseModel, StrictBool
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.model import PublishBody
from dynmodel.api.uploads import ImportParser
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.bodies import JsonParser, validated
from dynmodel.http.views import GatedViewSet
from dynmodel.schema import Snapshot
from dynmodel.transfer.applying import Applied, apply_proposal
from dynmodel.transfer.options import DateOrder, Options
from dynmodel.transfer.plan import Proposal
from dynmodel.transfer.proposing import propose, review_proposal
from dynmodel.transfer.staging import Stage


class ProposeBody(Options):
    baseline_version_id: UUID | None = None
    candidate_yaml: str | None = None


class ApplyBody(PublishBody):
    skip_bad_rows: StrictBool = False
    date_order: DateOrder | None = None


class ImportState(BaseModel):
    #: The snapshot that the proposal was added to. None stands for the live model.
    start: Snapshot | None
    options: Options
    proposal: Proposal
    result: Applied | None = None


class ImportViewSet(GatedViewSet):
    parser_classes = (JsonParser, ImportParser)

    def create(self, request: Request) -> Response:
        form: Any = request.data
        uploads = form.getlist("files") if hasattr(form, "getlist") else []
        if not uploads or not all(isinstance(each, UploadedFile) for each in uploads):
            raise InvalidArgumentError.for_fields({"files": ["Send one or more files, as multipart/form-data."]})
        # A form has no null, so an empty value stands for one that is left out.
        given = {name: form[name] for name in form if name != "files" and form[name] != ""}
        body = validated(ProposeBody, given | {"declined_enums": form.getlist("declined_enums")})
        with Stage.receiving(uploads) as stage:
            return Response(_answer(stage, _propose(stage, body, None)), status=201)

    def retrieve(self, request: Request, import_id: UUID) -> Response:
        stage = Stage(import_id)
        return Response(_answer(stage, stage.read(ImportState)))

    def progress(self, request: Request, import_id: UUID) -> Response:
        stage = Stage(import_id)
        return Response(_status(stage, stage.read(ImportState)))

    def propose(self, request: Request, import_id: UUID) -> Response:
        body, stage = validated(ProposeBody, request.data), Stage(import_id)
        with stage.working():
            state = _propose(stage, body, _waiting(stage))
        return Response(_answer(stage, state))

    def apply(self, request: Request, import_id: UUID) -> Response:
        body, stage = validated(ApplyBody, request.data), Stage(import_id)
        with stage.working():
            state = _waiting(stage)
            state.result = apply_proposal(
                state.proposal,
                stage.files,
                state.options.model_copy(update={"date_order": body.date_order or state.options.date_order}),
                snapshot=body,
                author=request.user,
                confirm=body.confirm or False,
                skip_bad_rows=body.skip_bad_rows,
                report=stage.write,
            )
            stage.write(state)
            stage.drop_files()
        return Response(state.result, status=201)

    def destroy(self, request: Request, import_id: UUID) -> Response:
        stage = Stage(import_id)
        stage.read(ImportState)
        with stage.working():
            stage.remove()
        return Response(status=204)


def _waiting(stage: Stage) -> ImportState:
    state = stage.read(ImportState)
    if state.result:
        raise InvalidArgumentError("This import has been loaded already.")
    return state


def _propose(stage: Stage, body: ProposeBody, earlier: ImportState | None) -> ImportState:
    """What the body leaves out stays as it was."""
    options = (earlier.options if earlier else Options()).model_copy(
        update=body.model_dump(include=set(Options.model_fields), exclude_unset=True)
    )
    start = earlier.start if earlier else None
    if body.candidate_yaml is not None:
        start = validated(Snapshot, body.model_dump(include=set(Snapshot.model_fields)))
    replacing = earlier.proposal.added if earlier else ()
    proposal = propose(stage.files, options, start=start, replacing=replacing, report=stage.write)
    state = ImportState(start=start, options=options, proposal=proposal)
    stage.write(state)
    return state


def _status(stage: Stage, state: ImportState) -> dict[str, Any]:
    progress = stage.progress
    status = "LOADED" if state.result else "WORKING" if progress else "PROPOSED"
    return {"id": stage.id, "status": status, "progress": progress, "result": state.result}


def _answer(stage: Stage, state: ImportState) -> dict[str, Any]:
    proposal = state.proposal
    return {
        **_status(stage, state),
        **dict(proposal.snapshot),
        "review": None if state.result else review_proposal(proposal),
        "options": state.options,
        "sources": proposal.understood(),
        "questions": proposal.questions,
        "findings": proposal.findings,
    }
