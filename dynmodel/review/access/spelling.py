"""Advice on a group that a publish would create, and whose name is nearly that of another."""

from collections.abc import Iterator
from difflib import get_close_matches

from django.contrib.auth.models import Group

from dynmodel.schema import Document, Finding, Severity
from dynmodel.schema.groups import groups_named
from dynmodel.schema.names import quote

_SIMILARITY = 0.8


def check_group_names(document: Document) -> Iterator[Finding]:
    named = {
        entity.uid: groups_named([entity], (report for report in document.reports if report.of == entity.name))
        for entity in document.entities
    }
    if not any(named.values()):
        return
    existing = set(Group.objects.values_list("name", flat=True))
    granted = {name for entity in document.entities for name in entity.groups()}
    told = set(existing)
    for entity in document.entities:
        for name in sorted(named[entity.uid] - told):
            told.add(name)
            # Groups that are granted side by side, such as Team A and Team B, are meant to differ.
            others = existing - entity.groups() if name in granted else existing | granted
            by_lower = {each.casefold(): each for each in sorted(others)}
            for match in get_close_matches(name.casefold(), by_lower, n=1, cutoff=_SIMILARITY):
                message = (
                    f"{entity.name} names the group {quote(name)}, which does not exist yet and would be created "
                    f"with no members. Did you mean {quote(by_lower[match])}?"
                )
                finding = Finding.about([entity], "GROUP_LOOKS_MISSPELT", message, severity=Severity.ADVICE)
                yield finding.model_copy(update={"id": f"{finding.id}:{name}"})
