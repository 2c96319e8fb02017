"""`locked` and `on_save` around a write to sets of records, which does not go through `RecordWriter`."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from dynmodel.records.automations.triggering import events_of
from dynmodel.records.changelog.encoding import Values, is_same
from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.rules.locked import find_locks, is_lockable, parent_links, require_open_parents
from dynmodel.records.rules.old_values import read_old_values
from dynmodel.records.rules.on_save import Gone, OnSave
from dynmodel.records.tables import batched
from dynmodel.records.transactions import WriteTransaction


@contextmanager
def changing(
    write: WriteTransaction,
    log: ChangeLog,
    keys: Iterable[int],
    uids: Collection[str] | None = None,
    gone: Gone | None = None,
    coming: Values | None = None,
) -> Iterator[Collection[int]]:
    """As `ChangeLog.watching`. Raises RecordLockedError or InvalidRecordError, and the caller then rolls back.

    `coming` has the inline references that the records are to get, if the caller knows them.
    """
    table, entity_class = log.table, log.table.entity_class
    on_save = OnSave.of(entity_class)
    if not (on_save or is_lockable(write.state, entity_class)):
        with log.watching(keys, uids) as existing:
            events_of(write).before_update(write, entity_class, existing, coming)
            yield existing
        return
    watched = None if uids is None else {*uids, *on_save.uids}
    before = table.read(keys, watched, lock=True)
    events_of(write).before_update(write, entity_class, before, coming)
    locks = find_locks(write.state, write.givens, entity_class, before, write)
    olds = read_old_values(write, entity_class, before) if on_save else {}
    yield before.keys()
    parents = {each.attribute.uid for each in parent_links(write.state, entity_class)}
    for batch in batched(before):
        after, changed, moves = table.read(batch, watched), [], []
        for key, values in after.items():
            differing = {uid for uid in values if not is_same(before[key][uid], values[uid])}
            # A delete's `set_null` is a change even of a reference that is worked out.
            if typed := differing if gone else differing - on_save.uids:
                if key in locks:
                    raise locks[key].refusal(write.access)
                changed.append(key)
                moves.append({uid: values[uid] for uid in typed & parents})
            elif differing:
                after[key] = before[key]
                table.update([key], {uid: before[key][uid] for uid in differing})
        require_open_parents(write, entity_class, moves)
        for key, results in on_save.store(write, {key: olds[key] for key in changed if on_save}, before, gone).items():
            after[key] |= results
        log.updated(before, after)
