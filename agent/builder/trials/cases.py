"""The file of cases."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dynmodel.errors import DynmodelError, InvalidArgumentError
from dynmodel.schema import Document, read_yaml, validate
from dynmodel.schema.findings import Severity, with_severity
from dynmodel.schema.names import suggest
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
    "min",
    "max",
    "pattern",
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
    #: Keys of the entity, such as `rules` or `permissions.view`.
    under: Names
    words: list[Names] = []
    without: list[Text] = []


class Expectations(_Shape):
    outcome: Annotated[list[Literal["DRAFT_READY", "NEEDS_INPUT", "ANSWERED", "OUT_OF_SCOPE"]], _Alternatives] = [
        "DRAFT_READY"
    ]
    says: list[Names] = []
    entities: list[Names] = []
    attributes: list[ExpectedAttribute] = []
    links: list[ExpectedLink] = []
    mentions: list[ExpectedWords] = []
    renames: dict[Text, Names] = {}
    removes: list[Text] = []
    may_remove: list[Text] = []
    changes_only: list[Text] | None = None


class Case(_Shape):
    id: Text
    kind: Text = "other"
    #: The name of one of the file's models, or a document's text. Without it, the case starts from nothing.
    model: str = ""
    request: Annotated[str, Field(min_length=1, max_length=20_000)]
    expect: Expectations = Expectations()


class CaseFile(_Shape):
    labels: str = ""
    models: dict[str, str] = {}
    cases: Annotated[list[Case], Field(min_length=1, max_length=5000)]


def read_cases(text: str) -> list[tuple[Case, Document]]:
    """Each case with its starting model. All are checked before any is run, since running costs money."""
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
    return [(case, _starting_model(case, file.models)) for case in file.cases]


def _plain(node: Any) -> Any:
    if isinstance(node, dict):
        return {str(key): _plain(value) for key, value in node.items()}
    return [_plain(each) for each in node] if isinstance(node, list) else None if node is None else str(node)


def _starting_model(case: Case, models: dict[str, str]) -> Document:
    if case.model and case.model not in models and ":" not in case.model:
        raise InvalidArgumentError(f"{case.id}: The file has no model {case.model!r}.{suggest(case.model, models)}")
    try:
        document = read_yaml(models.get(case.model, case.model)).document if case.model else Document()
    except DynmodelError as error:
        raise InvalidArgumentError(f"{case.id}: {error.message}") from None
    document = assign_uids(document, Document())
    if errors := with_severity(validate(document), Severity.ERROR):
        raise InvalidArgumentError(f"{case.id}: The starting model has errors. {errors[0].message}")
    known, expect = paths_of(document), case.expect
    for path in (*expect.renames, *expect.removes, *expect.may_remove, *(expect.changes_only or ())):
        if path not in known:
            raise InvalidArgumentError(f"{case.id}: The starting model has no {path!r}.{suggest(path, known)}")
    return document


def paths_of(document: Document) -> dict[str, str]:
    """The uid of each element, by a name such as `Order` or `Order.total`."""
    paths: dict[str, str] = {}
    for owner in (*document.enumerations, *document.entities):
        children = getattr(owner, "attributes", None) or getattr(owner, "values", ())
        paths |= {owner.name: owner.uid} | {f"{owner.name}.{child.name}": child.uid for child in children}
    return paths
