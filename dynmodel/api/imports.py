"""`imports/`: files in, a snapshot out; then that snapshot in, and the rows loaded."""

from contextlib import suppress
from typing import Annotated, Any, Literal
from uuid import UUID

from django.core.files.uploadedfile import UploadedFile
from pydantic import BaseModel, Field, Json, StrictBool, StrictInt, WithJsonSchema
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from dynmodel.api.model import PUBLISH_REFUSALS, PublishBody
from dynmodel.api.openapi.actions import BINARY, PAGING, Action, Content, describe
from dynmodel.api.uploads import ImportParser
from dynmodel.errors import InvalidArgumentError, NotFoundError
from dynmodel.http.bodies import JsonParser, validated
from dynmodel.http.paging import Page, PageRequest
from dynmodel.http.views import GatedViewSet
from dynmodel.review import Review
from dynmodel.schema import Finding, Snapshot
from dynmodel.storage.models import WaitingImport
from dynmodel.transfer.applying import Applied, apply_proposal
from dynmodel.transfer.options import ColumnTypes, DateOrder, Options, SourceOptions
from dynmodel.transfer.plan import Proposal, Question, SourceOutline
from dynmodel.transfer.progress import Progress
from dynmodel.transfer.proposing import propose, review_proposal
from dynmodel.transfer.staging import Stage
from dynmodel.transfer.waiting import is_in_working_copy, waiting_imports


class ProposeBody(Options):
    baseline_version_id: UUID | None = None
    candidate_yaml: str | None = None


class UploadOptions(ProposeBody):
    #: Whether it is to be listed with the user's working copy, and kept for as long as that has its entities.
    for_working_copy: bool = False
    # A form has only texts, so these are sent as JSON.
    types: Json[ColumnTypes] = Field(default_factory=dict)
    sources: Json[dict[str, SourceOptions]] = Field(default_factory=dict)


class UploadForm(UploadOptions):
    files: list[Annotated[Any, WithJsonSchema(BINARY)]] = Field(min_length=1)


class ApplyBody(PublishBody):
    skip_bad_rows: StrictBool = False
    #: With `skip_bad_rows`, the most rows that may be skipped.
    max_bad_rows: Annotated[StrictInt, Field(ge=0)] | None = None
    date_order: DateOrder | None = None
    fire_automations: StrictBool = False


class ImportState(BaseModel):
    #: The snapshot that the proposal was added to. None stands for the live model.
    start: Snapshot | None
    options: Options
    proposal: Proposal
    result: Applied | None = None
    for_working_copy: bool = False


class ImportInWaiting(TypedDict):
    """`options` is null if the files are gone."""

    id: UUID
    entity_uids: list[str]
    options: Options | None


class ImportStatus(TypedDict):
    id: UUID
    status: Literal["PROPOSED", "WORKING", "LOADED"]
    progress: Progress | None
    result: Applied | None


class ImportDetail(ImportStatus):
    baseline_version_id: UUID | None
    candidate_yaml: str
    review: Review | None
    options: Options
    sources: list[SourceOutline]
    questions: list[Question]
    findings: list[Finding]


class ImportViewSet(GatedViewSet):
    parser_classes = (JsonParser, ImportParser)

    def create(self, request: Request) -> Response:
        form: Any = request.data
        uploads = form.getlist("files") if hasattr(form, "getlist") else []
        if not uploads or not all(isinstance(each, UploadedFile) for each in uploads):
            raise InvalidArgumentError.for_fields({"files": ["Send one or more files, as multipart/form-data."]})
        # A form has no null, so an empty value stands for one that is left out.
        given = {name: form[name] for name in form if name != "files" and form[name] != ""}
        body = validated(UploadOptions, given | {"declined_enums": form.getlist("declined_enums")})
        with Stage.receiving(uploads) as stage:
            state = _propose(stage, body, None, request.user)
            answer = _answer(stage, state)
            if state.for_working_copy:
                user: Any = request.user
                _forget_finished(user)
                WaitingImport.objects.create(id=stage.id, user=user, entity_uids=state.proposal.entity_uids)
            return Response(answer, status=201)

    def waiting(self, request: Request) -> Response:
        page = PageRequest.for_fixed_order(request.query_params)
        return Response(page.cut([_in_waiting(each) for each in waiting_imports(request.user)]))

    def retrieve(self, request: Request, import_id: UUID) -> Response:
        stage = Stage(import_id)
        return Response(_answer(stage, stage.read(ImportState)))

    def progress(self, request: Request, import_id: UUID) -> Response:
        stage = Stage(import_id)
        return Response(_status(stage, stage.read(ImportState)))

    def propose(self, request: Request, import_id: UUID) -> Response:
        body, stage = validated(ProposeBody, request.data), Stage(import_id)
        with stage.working():
            state = _propose(stage, body, _waiting(stage), request.user)
            if state.for_working_copy:
                WaitingImport.objects.filter(id=stage.id).update(entity_uids=state.proposal.entity_uids)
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
                max_bad_rows=body.max_bad_rows,
                fire_automations=body.fire_automations,
                report=stage.write,
            )
            stage.write(state)
            stage.drop_files()
        return Response(state.result, status=201)

    def destroy(self, request: Request, import_id: UUID) -> Response:
        stage = Stage(import_id)
        waiting = WaitingImport.objects.filter(id=import_id)
        if stage.exists or not waiting.exists():
            stage.read(ImportState)
            with stage.working():
                stage.remove()
        waiting.delete()
        return Response(status=204)


def _in_waiting(waiting: WaitingImport) -> ImportInWaiting:
    options = None
    with suppress(NotFoundError):
        options = Stage(waiting.id).read(ImportState).options
    return {"id": waiting.id, "entity_uids": waiting.entity_uids, "options": options}


def _forget_finished(user: Any) -> None:
    """Forgets the imports that are published, or that have lost both their files and their place in the text."""
    live = [each.id for each in waiting_imports(user) if Stage(each.id).exists or is_in_working_copy(each.id)]
    WaitingImport.objects.filter(user=user).exclude(id__in=live).delete()


def _waiting(stage: Stage) -> ImportState:
    state = stage.read(ImportState)
    if state.result:
        raise InvalidArgumentError("This import has been loaded already.")
    return state


def _propose(stage: Stage, body: ProposeBody, earlier: ImportState | None, user: Any) -> ImportState:
    """What the body leaves out stays as it was."""
    options = (earlier.options if earlier else Options()).model_copy(
        update={name: getattr(body, name) for name in body.model_fields_set & Options.model_fields.keys()}
    )
    start = earlier.start if earlier else None
    if body.candidate_yaml is not None:
        start = validated(Snapshot, body.model_dump(include=set(Snapshot.model_fields)))
    replacing = earlier.proposal.added if earlier else ()
    for_working_copy = (
        body.for_working_copy if isinstance(body, UploadOptions) else bool(earlier and earlier.for_working_copy)
    )
    salt = stage.id.hex if for_working_copy else ""
    proposal = propose(stage.files, options, start=start, replacing=replacing, salt=salt, user=user, report=stage.write)
    state = ImportState(start=start, options=options, proposal=proposal, for_working_copy=for_working_copy)
    stage.write(state)
    return state


def _status(stage: Stage, state: ImportState) -> ImportStatus:
    progress = stage.progress
    return {
        "id": stage.id,
        "status": "LOADED" if state.result else "WORKING" if progress else "PROPOSED",
        "progress": progress,
        "result": state.result,
    }


def _answer(stage: Stage, state: ImportState) -> ImportDetail:
    proposal = state.proposal
    return {
        **_status(stage, state),
        "baseline_version_id": proposal.snapshot.baseline_version_id,
        "candidate_yaml": proposal.snapshot.candidate_yaml,
        "review": None if state.result else review_proposal(proposal),
        "options": state.options,
        "sources": proposal.understood(),
        "questions": proposal.questions,
        "findings": proposal.findings,
    }


_PROPOSE_REFUSALS = ("STALE_BASELINE", "MODEL_INVALID")

describe(
    ImportViewSet,
    "imports",
    create=Action(
        "create_import",
        "Upload files, and get a snapshot with entities for them",
        {201: ImportDetail},
        Content({"multipart/form-data": UploadForm}),
        refusals=_PROPOSE_REFUSALS,
    ),
    waiting=Action(
        "list_waiting_imports",
        "List your imports that wait for the working copy to be published, newest first",
        {200: Page[ImportInWaiting]},
        parameters=PAGING,
    ),
    retrieve=Action("get_import", "Read an import", {200: ImportDetail}),
    progress=Action("get_import_progress", "Read how far an import has come", {200: ImportStatus}),
    propose=Action(
        "propose_import",
        "Read the files again with other options",
        {200: ImportDetail},
        ProposeBody,
        refusals=_PROPOSE_REFUSALS,
    ),
    apply=Action(
        "apply_import", "Publish the snapshot and load the rows", {201: Applied}, ApplyBody, refusals=PUBLISH_REFUSALS
    ),
    destroy=Action("delete_import", "Discard an import's files", {204: None}),
)
