"""The file of cases."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from dynmodel.errors import DynmodelError, InvalidArgumentError
from dynmodel.schema import Document, read_yaml, validate
from dynmodel.schema.findings import Severity, with_severity
from dynmodel.schema.names import suggest
from dynmodel.schema.reports import Chart
from dynmodel.schema.types import TypeName
from dynmodel.schema.uids import assign_uids
from dynmodel.schema.yaml_tree import parse_tree

BUILT_IN = Path(__file__).with_name("cases.yaml")

Text = Annotated[str, Field(min_length=1)]
_Alternatives = BeforeValidator(
    lambda text: [each.strip() for each in text.split("|")] if isinstance(text, str) else text
)
#: Written `client|customer`. Any one of them will do.
Names = Annotated[list[Text], _Alternatives, Field(min_length=1)]
Option = Literal[
    "required",
    "unique",
    "index",
    "inline",
    "formula",
    "default",
    "default_formula",
    "on_save",
    "fill",
    "create_missing",
    "min",
    "max",
    "pattern",
    "unit",
    "accept",
]


class _Shape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ExpectedAttribute(_Shape):
    of: Names
    name: Names | None = None
    type: Annotated[list[TypeName], _Alternatives] | None = None
    has: list[Annotated[list[Option], _Alternatives]] = []
    values: list[Names] = []


class ExpectedLink(_Shape):
    of: Names
    to: Names
    many: bool = False


class ExpectedWords(_Shape):
    of: Names
    #: Keys of the entity, such as `rules` or `permissions.view`, or `reports` for those that are of it.
    under: Names
    words: list[Names] = []
    without: list[Text] = []


class ExpectedAnswer(_Shape):
    """Of a reply that queries the records. Each of a key's entries must be part of one of its formulas."""

    of: Names | None = None
    where: list[Names] = []
    columns: list[Names] = []
    by: list[Names] = []
    values: list[Names] = []
    #: As above. With a `-` before its first name, that term must sort downwards, and otherwise upwards.
    ordering: list[Names] = []
    limit: int | None = None
    chart: Annotated[list[Chart], _Alternatives] | None = None


class ExpectedSamples(_Shape):
    of: Names
    at_least: int = 1
    at_most: int | None = None
    #: Those for which some sample must have a value, by their labels.
    attributes: list[Names] = []


class ExpectedUndo(_Shape):
    target: Literal["edits", "version", "samples"]
    #: The number of the version to restore.
    version: int | None = None
    #: Words that the edits which are taken back must have.
    changes: list[Names] = []


class Expectations(_Shape):
    outcome: Annotated[list[Literal["DRAFT_READY", "NEEDS_INPUT", "ANSWERED", "OUT_OF_SCOPE"]], _Alternatives] = [
        "DRAFT_READY"
    ]
    says: list[Names] = []
    #: Words of the plan's note on what it leaves out. With an empty list, it must have no such note.
    left_out: list[Names] | None = None
    answer: ExpectedAnswer | None = None
    undo: ExpectedUndo | None = None
    samples: list[ExpectedSamples] = []
    entities: list[Names] = []
    attributes: list[ExpectedAttribute] = []
    links: list[ExpectedLink] = []
    mentions: list[ExpectedWords] = []
    renames: dict[Text, Names] = {}
    removes: list[Text] = []
    may_remove: list[Text] = []
    changes_only: list[Text] | None = None

    @property
    def paths(self) -> list[str]:
        """The elements of the starting model that it names."""
        return [*self.renames, *self.removes, *self.may_remove, *(self.changes_only or ())]

    @model_validator(mode="before")
    @classmethod
    def _expect_answered(cls, data: Any) -> Any:
        is_reply = isinstance(data, dict) and any(data.get(key) is not None for key in ("answer", "undo"))
        return {"outcome": "ANSWERED", **data} if is_reply else data


class Case(_Shape):
    id: Text
    kind: Text = "other"
    #: The name of one of the file's models, or a document's text. Without it, the case starts from nothing.
    model: str = ""
    #: Given like `model`: the versions that were published before it, and what the editor holds in place of it.
    versions: list[Text] = []
    edits: str = ""
    #: By entity. They are created in this order, so a link is the target's place in its list, from 1.
    records: dict[Text, list[dict[str, Any]]] = {}
    request: Annotated[str, Field(min_length=1, max_length=20_000)]
    expect: Expectations = Expectations()


class CaseFile(_Shape):
    labels: str = ""
    models: dict[str, str] = {}
    cases: Annotated[list[Case], Field(min_length=1, max_length=5000)]


def read_cases(text: str) -> list[tuple[Case, Document]]:
    """Each case, with texts in place of its models' names, and the document that its request is about.

    All are checked before any is run, since running costs money.
    """
    try:
        tree = parse_tree(text)
        file = CaseFile.model_validate(_plain(tree.root))
    except DynmodelError as error:
        raise InvalidArgumentError(error.message.replace("The model has", "The file has")) from None
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "The file"
        message = "Expected a map of keys" if problem["type"] == "model_type" else problem["msg"]
        raise InvalidArgumentError(f"Line {tree.line_of(problem['loc'])}: {place}: {message}.") from None
    if repeated := [name for name, times in Counter(each.id for each in file.cases).items() if times > 1]:
        raise InvalidArgumentError(f"Two cases have the id {repeated[0]!r}.")
    return [_resolved(case, file.models) for case in file.cases]


def _plain(node: Any) -> Any:
    if isinstance(node, dict):
        return {str(key): _plain(value) for key, value in node.items()}
    return [_plain(each) for each in node] if isinstance(node, list) else None if node is None else str(node)


def _resolved(case: Case, models: dict[str, str]) -> tuple[Case, Document]:
    for earlier in case.versions:
        _document(case, earlier, models)
    published = _document(case, case.model, models)
    document = _document(case, case.edits, models) if case.edits else published
    for paths, known in ((case.records, paths_of(published)), (case.expect.paths, paths_of(document))):
        if unknown := [path for path in paths if path not in known]:
            problem = f"The starting model has no {unknown[0]!r}.{suggest(unknown[0], known)}"
            raise InvalidArgumentError(f"{case.id}: {problem}")
    model, edits, *versions = (models.get(each, each) for each in (case.model, case.edits, *case.versions))
    return case.model_copy(update={"model": model, "edits": edits, "versions": versions}), document


def _document(case: Case, model: str, models: dict[str, str]) -> Document:
    if model and model not in models and ":" not in model:
        raise InvalidArgumentError(f"{case.id}: The file has no model {model!r}.{suggest(model, models)}")
    try:
        document = read_yaml(models.get(model, model)).document if model else Document()
    except DynmodelError as error:
        raise InvalidArgumentError(f"{case.id}: {error.message}") from None
    document = assign_uids(document, Document())
    if errors := with_severity(validate(document), Severity.ERROR):
        raise InvalidArgumentError(f"{case.id}: The starting model has errors. {errors[0].message}")
    return document


def paths_of(document: Document) -> dict[str, str]:
    """The uid of each element, by a name such as `Order` or `Order.total`."""
    paths: dict[str, str] = {}
    for owner in (*document.enumerations, *document.entities):
        children = getattr(owner, "attributes", None) or getattr(owner, "values", ())
        paths |= {owner.name: owner.uid} | {f"{owner.name}.{child.name}": child.uid for child in children}
    return paths
