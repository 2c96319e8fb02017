"""Names and uids."""

import re
from collections.abc import Iterator, Sequence

from dynmodel.schema.document import Document, Element
from dynmodel.schema.findings import Finding
from dynmodel.schema.names import name_problem, quote


def check_uids(document: Document) -> Iterator[Finding]:
    seen: dict[str, Element] = {}
    for _, element in document.elements():
        if not re.fullmatch(r"[A-Za-z0-9_.-]{0,64}", element.uid):
            message = f"The uid of {element.name} may hold up to 64 letters, digits, dots, dashes and underscores."
            yield Finding.about([element], "INVALID_UID", message, "uid")
        elif element.uid in seen:
            message = (
                f"{element.name} has the same uid as {seen[element.uid].name}. "
                "If it is a copy, delete its uid and it will get a new one."
            )
            yield Finding.about([element], "DUPLICATE_UID", message, "uid")
        elif element.uid:
            seen[element.uid] = element


def check_names(parent: Sequence[Element], elements: Sequence[Element], kind: str) -> Iterator[Finding]:
    place = f" in {parent[0].name}" if parent else ""
    seen: dict[str, str] = {}
    for element in elements:
        name = element.name
        if problem := name_problem(name):
            message = f"The {kind} name {quote(name)}{place} {problem}. Other text belongs in its `label`."
            yield Finding.about([*parent, element], "INVALID_NAME", message, "name")
        elif kind == "attribute" and name.lower() == "id":
            message = f"Every record{place} already has an `id`. Remove this attribute, or call it `source_id`."
            yield Finding.about([*parent, element], "INVALID_NAME", message, "name")
        elif name.lower() in seen:
            clash = "is used twice" if seen[name.lower()] == name else f"differs only in case from {seen[name.lower()]}"
            message = f"The {kind} name {quote(name)}{place} {clash}. Rename or remove one of them."
            yield Finding.about([*parent, element], "DUPLICATE_NAME", message, "name")
        seen[name.lower()] = name


def check_reverse_names(document: Document) -> Iterator[Finding]:
    taken = {(entity.name, attribute.name.lower()) for entity, attribute in document.attributes()}
    for entity, attribute in document.attributes():
        if attribute.reverse is None or attribute.to is None:
            continue
        place = attribute.to, attribute.reverse.lower()
        problem = name_problem(attribute.reverse)
        if place in taken or place[1] == "id":
            problem = f"is already a name in {attribute.to}"
        if problem:
            title = f"{entity.name}.{attribute.name}"
            message = f"The reverse name {quote(attribute.reverse)} of {title} {problem}. Choose another."
            yield Finding.about([entity, attribute], "INVALID_NAME", message, "reverse")
        taken.add(place)
