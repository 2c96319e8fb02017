"""A record that breaks a rule can still be edited in attributes that the rule does not read."""

from collections.abc import Collection, Iterator

from django.db.models import Q

from dynmodel.records.models import Change
from dynmodel.records.transactions import WriteTransaction
from dynmodel.schema.formulas.tree import Node, Read, Rollup, members_read, walk
from dynmodel.schema.scope import Member
from dynmodel.storage.classes.entity_class import EntityClass


def reads_any(tree: Node, uids: Collection[str]) -> bool:
    """For a write that has changed `uids`. A rule that reads no attribute is about every change."""
    read = {member.attribute.uid for member in members_read(tree)}
    return not read.isdisjoint(uids) if read else bool(uids)


def is_affected(write: WriteTransaction, entity_class: EntityClass, key: int, tree: Node) -> bool:
    """Whether the change set has made the record, or has written something that the rule may read for it.

    It asks the log, so it is for a rule that has turned out broken.
    """

    def touching(uids: Collection[str]) -> Q:
        return Q(before__has_any_keys=sorted(uids)) | Q(after__has_any_keys=sorted(uids))

    changes = Change.objects.filter(change_set=write.change_set)
    uids = {member.attribute.uid for member in members_read(tree)}
    wanted = ~Q(action=Change.Action.UPDATE) | touching(uids) if uids else Q()
    if changes.filter(wanted, entity=entity_class.entity.uid, record_id=key).exists():
        return True
    others = {member.attribute.uid for member in _read_of_others(tree)}
    return bool(others) and changes.filter(touching(others)).exists()


def _read_of_others(tree: Node) -> Iterator[Member]:
    for node in walk(tree):
        if isinstance(node, Read | Rollup):
            members = (*node.place.via, *((node.member,) if isinstance(node, Read) else node.hops))
            starts_here = node.place.row == 0 and members and not members[0].is_reverse
            yield from members[1:] if starts_here else members
