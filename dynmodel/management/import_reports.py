"""What an import understood and did, as lines for a terminal."""

from collections.abc import Iterator, Sequence

from dynmodel.schema.names import counted, quote
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.transfer.loading.bad_rows import BadCell
from dynmodel.transfer.loading.loader import Loaded
from dynmodel.transfer.loading.mapping import Sheet, Target
from dynmodel.transfer.loading.merging import Merged
from dynmodel.transfer.plan import Proposal


def proposal_lines(proposal: Proposal) -> Iterator[str]:
    for source in proposal.sources:
        title = ", ".join(filter(None, (source.file, source.sheet)))
        yield f"{source.entity}{f'.{source.many}' if source.many else ''}: {counted(source.rows, 'row')} from {title}"
        yield from (f"  note: {note}" for note in source.notes)
        for column in () if source.many else source.columns:
            values = f" ({', '.join(each.text for each in column.enum_values)})" if column.enum_values else ""
            kind = f"{column.type} to {column.to}" if column.to else column.type
            yield f"  {column.attribute}: {kind}{values}, from {quote(column.header)}"
            yield from (f"    note: {note}" for note in column.notes)
    yield from (f"Not imported: {finding.message}" for finding in proposal.findings)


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
    yield f"Records: {counts['added']:,} added, {counts['updated']:,} updated, {counts['unchanged']:,} unchanged."
    yield from _skipped_lines(merged.bad_rows.cells, merged.bad_rows.count)


def bad_row_lines(cells: Sequence[BadCell], count: int) -> Iterator[str]:
    yield from (f"  {cell}" for cell in cells)
    if more := count - len({(cell.source, cell.row) for cell in cells}):
        yield f"  and {more:,} more"


def _skipped_lines(cells: Sequence[BadCell], count: int) -> Iterator[str]:
    if count:
        yield f"Skipped {counted(count, 'row')}:"
        yield from bad_row_lines(cells, count)
