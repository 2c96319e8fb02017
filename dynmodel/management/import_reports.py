"""What an import understood and did, as lines for a terminal."""

import shlex
from collections.abc import Iterator, Sequence

from dynmodel.schema.names import counted, quote
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.transfer.loading.bad_rows import BadCell
from dynmodel.transfer.loading.loader import Loaded
from dynmodel.transfer.loading.mapping import Sheet, Target
from dynmodel.transfer.loading.preview import Merged
from dynmodel.transfer.options import NO_DELIMITER, Layout
from dynmodel.transfer.plan import Proposal


def proposal_lines(proposal: Proposal) -> Iterator[str]:
    for source in proposal.sources:
        title = ", ".join(filter(None, (source.file, source.sheet)))
        yield f"{source.entity}{f'.{source.many}' if source.many else ''}: {counted(source.rows, 'row')} from {title}"
        if options := _as_options(source.layout):
            yield f"  read as with {options}"
        yield from (f"  note: {note}" for note in source.notes)
        for column in () if source.many else source.columns:
            values = f" ({', '.join(each.text for each in column.enum_values)})" if column.enum_values else ""
            kind = f"{column.type} to {column.to}" if column.to else column.type
            yield f"  {column.attribute}: {kind}{values}, from {quote(column.header)}"
            for each in column.examples:
                if each.becomes != each.cell and not column.to:
                    outcome = each.problem or f"becomes {'empty' if each.becomes is None else quote(each.becomes)}"
                    yield f"    {quote(each.cell)}{':' * bool(each.problem)} {outcome}"
            yield from (f"    note: {note}" for note in column.notes)
            if column.offered_type:
                choice = f"{column.header or f'#{column.position + 1}'}={column.offered_type}"
                yield f"    The option is --type {shlex.quote(choice)}."
    yield from (f"Not imported: {finding.message}" for finding in proposal.findings)


def _as_options(layout: Layout) -> str:
    names = {"\t": "tab", NO_DELIMITER: "none"}
    return " ".join(
        f"--{name.replace('_', '-')} {shlex.quote(str(names.get(value, value)))}"
        for name, value in layout.model_dump(exclude_none=True).items()
    )


def loaded_lines(loaded: Loaded) -> Iterator[str]:
    for each in loaded.loaded:
        place = f"{each.entity}.{each.attribute}" if each.attribute else each.entity
        yield f"Loaded {counted(each.rows, 'link' if each.attribute else 'record')} into {place}."
    yield from _skipped_lines(loaded.bad_rows, loaded.skipped)


def mapping_lines(sheet: Sheet, targets: dict[int, Target], entity_class: EntityClass) -> Iterator[str]:
    yield f"{entity_class.entity.name}: {counted(sheet.rows, 'row')} from {sheet.title}"
    yield from (f"  note: {note}" for note in sheet.notes)
    for column in sheet.columns:
        if (target := targets.get(column.position)) is None:
            yield f"  {quote(column.header)} is left out, since no attribute that can be written has that name."
        elif (each := entity_class.fields.get(target.attribute)) is None:
            yield f"  {quote(column.header)} is the record's id, which is used only with --key id."
        else:
            match = f", by the {target.match} of {each.attribute.to}" if each.attribute.to else ""
            yield f"  {target.attribute}: from {quote(column.header)}{match}"
            yield from (f"    note: {note}" for note in column.notes)


def merged_lines(merged: Merged) -> Iterator[str]:
    counts = merged.counts
    for row, record, label, before, after in merged.changes:
        yield f"  row {row}, {record}, {label}: {_or_empty(before)} becomes {_or_empty(after)}"
    if merged.updates_not_shown:
        yield f"  and changes to {counted(merged.updates_not_shown, 'more record')}"
    if merged.emptied:
        columns = ", ".join(f"{label} ({count:,})" for label, count in merged.emptied_by_label)
        yield f"Empty cells remove {counted(merged.emptied_count, 'stored value')}: {columns}."
    yield f"Records: {counts['added']:,} added, {counts['updated']:,} updated, {counts['unchanged']:,} unchanged."
    yield from _skipped_lines(merged.bad_rows.cells, merged.bad_rows.count)


def _or_empty(words: str) -> str:
    return f'"{words}"' if words else "empty"


def bad_row_lines(cells: Sequence[BadCell], count: int) -> Iterator[str]:
    yield from (f"  {cell}" for cell in cells)
    if more := count - len({(cell.source, cell.row) for cell in cells}):
        yield f"  and {more:,} more"


def _skipped_lines(cells: Sequence[BadCell], count: int) -> Iterator[str]:
    if count:
        yield f"Skipped {counted(count, 'row')}:"
        yield from bad_row_lines(cells, count)
