"""The results of `old()`, which are read before a write and given to the formulas that run after it."""

from collections.abc import Collection
from dataclasses import replace

from dynmodel.records.tables import batched
from dynmodel.records.transactions import WriteTransaction
from dynmodel.schema.formulas.tree import Given, givens
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.formulas import Givens, Program


def read_old_values(write: WriteTransaction, entity_class: EntityClass, keys: Collection[int]) -> dict[int, Givens]:
    """What to give each record's rules and `on_save` once it is written. The caller has locked the records."""
    found, programs = dict.fromkeys(keys, write.givens), _programs(entity_class)
    results = [program.exact_value(write.givens) for program in programs.values()]
    for batch in batched(keys) if programs else ():
        for key, *values in entity_class.model.objects.filter(pk__in=batch).values_list("pk", *results):
            found[key] = replace(write.givens, values=dict(zip(programs, values, strict=True)))
    return found | {key: old for key in keys if (old := write.opened.get((entity_class, key)))}


def _programs(entity_class: EntityClass) -> dict[Given, Program]:
    known = vars(entity_class)
    if "_old_programs" not in known:
        programs = [program for _rule, program in entity_class.rule_programs]
        programs += [each.program for each in entity_class.fields.values() if each.attribute.on_save]
        known["_old_programs"] = {
            node: Program(node.arguments[0], entity_class.layout)
            for program in programs
            for node in givens(program.tree, "old")
        }
    return known["_old_programs"]  # type: ignore[no-any-return]
