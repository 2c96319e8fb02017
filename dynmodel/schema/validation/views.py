"""An entity's views: the attributes that they name, and the labels of the saved ones."""

from collections.abc import Callable, Iterator, Sequence

from dynmodel.schema.document import Attribute, Entity, Path
from dynmodel.schema.findings import Finding
from dynmodel.schema.names import quote
from dynmodel.schema.validation.listed import check_listed, has_order

MAX_SAVED_VIEWS = 50

_Listed = tuple[Path, Sequence[str], Callable[[Attribute], bool]]


def check_views(entity: Entity) -> Iterator[Finding]:
    if len(entity.views.list.saved) > MAX_SAVED_VIEWS:
        message = f"There may be at most {MAX_SAVED_VIEWS} saved views in {entity.name}."
        yield Finding.about([entity], "LIMIT_EXCEEDED", message, "views", "list", "saved")
        return
    for key, names, is_usable in _lists(entity):
        yield from check_listed(entity, "INVALID_VIEW", ("views", *key), names, is_usable)
    yield from _check_labels(entity)
    if (calendar := entity.views.calendar) and calendar.starts == calendar.ends:
        message = f"The calendar of {entity.name} starts and ends with {quote(calendar.starts)}. Leave `ends` out."
        yield Finding.about([entity], "INVALID_VIEW", message, "views", "calendar")


def _lists(entity: Entity) -> Iterator[_Listed]:
    views = entity.views
    listing, form = views.list, views.form
    yield ("list", "columns"), _without_id(listing.columns), _any
    yield ("list", "filters"), listing.filters or (), lambda each: each.type not in ("json", "file")
    yield ("list", "search"), listing.search or (), lambda each: each.definition.is_text or each.type == "reference"
    yield ("list", "ordering"), _sorted_by(listing.ordering), has_order
    yield ("list", "totals"), listing.totals or (), lambda each: each.definition.formula_kind == "number"
    for position, view in enumerate(listing.saved):
        yield ("list", "saved", position, "columns"), _without_id(view.columns), _any
        yield ("list", "saved", position, "ordering"), _sorted_by(view.ordering), has_order
        yield ("list", "saved", position, "group_by"), [view.group_by] if view.group_by else (), has_order
    yield ("form", "sections"), [name for section in form.sections for name in section.attributes], _any
    yield ("form", "read_only"), form.read_only, _any
    if views.board:
        yield ("board", "by"), [views.board.by], lambda each: each.type in ("enum", "reference")
    for key, name in views.calendar or ():
        if name is not None:
            yield ("calendar", key), [name], lambda each: each.type in ("date", "datetime")


def _any(attribute: Attribute) -> bool:
    return True


def _without_id(names: Sequence[str] | None) -> list[str]:
    return [name for name in names or () if name != "id"]


def _sorted_by(terms: Sequence[str] | None) -> list[str]:
    return _without_id([term.removeprefix("-") for term in terms or ()])


def _check_labels(entity: Entity) -> Iterator[Finding]:
    seen = set()
    for position, view in enumerate(entity.views.list.saved):
        texts = view.label.values() if isinstance(view.label, dict) else [view.label]
        if not all(text.strip() for text in texts):
            message = f"A saved view of {entity.name} has an empty `label`. Give it one, since users choose it by that."
        elif view.key in seen:
            message = f"{entity.name} has two saved views labelled {quote(view.label_in())}. Relabel or remove one."
        else:
            seen.add(view.key)
            continue
        yield Finding.about([entity], "INVALID_VIEW", message, "views", "list", "saved", position)
