"""Reviews, findings and versions as lines for a terminal."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from dynmodel.review import Review
from dynmodel.review.access.effects import EntityAccess, RecordCount
from dynmodel.schema import Finding
from dynmodel.schema.names import counted
from dynmodel.storage.models import Version


def review_lines(review: Review) -> Iterator[str]:
    if not review.has_changes:
        yield "No changes."
    yield from (f"- {plain(change.message)}" for change in review.changes)
    yield from finding_lines(review.findings)
    for access in review.access:
        yield from map(plain, _access_lines(access))


def _access_lines(access: EntityAccess) -> Iterator[str]:
    yield f"Access to {access.entity}, which has {counted(access.records, 'record')}:"
    for member in access.members:
        names = ", ".join(member.usernames) + (f" and {member.unnamed:,} more" if member.unnamed else "")
        counts = ", ".join(f"{action} {_count(count)}" for action, count in member.counts.items())
        yield f"    {names} ({', '.join(member.groups)}): {counts}, add {member.add}"
    if access.more_users:
        yield f"    and {counted(access.more_users, 'more member')}"
    if access.seen_by_nobody is None:
        unseen = "There are too many users and records to count those that nobody would see."
    else:
        unseen = f"{counted(access.seen_by_nobody, 'record')} would be seen by nobody but superusers."
    empty = f" Groups with no members: {', '.join(access.empty_groups)}." if access.empty_groups else ""
    yield f"    {unseen}{empty}"


def _count(count: RecordCount) -> str:
    notes = [f"{count.gained:,} new"] * bool(count.gained) + [f"now {count.before:,}"] * (count.before != count.after)
    return f"{count.after:,}" + (f" ({', '.join(notes)})" if notes else "")


def finding_lines(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        yield f"{finding.severity}{f', line {finding.line}' if finding.line else ''}: {plain(finding.message)}"
        for entry in finding.unmatched or ():
            yield f"    unmatched: {_json(entry['text'])} in {counted(entry['rows'], 'record')}"
        for sample in finding.samples or ():
            if "spellings" in sample:
                others = f", also spelt {', '.join(map(_json, sample['spellings']))}" * bool(sample["spellings"])
                yield f"    {_json(sample['value'])}: {counted(sample['rows'], 'link')}{others}"
                continue
            values = " becomes ".join(_json(sample[key]) for key in ("value", "becomes") if key in sample)
            yield f"    record {sample['id']}{': ' if values else ''}{values}"


def version_line(version: Version) -> str:
    summary = f"restores {version.restores}" if version.restores else counted(len(version.changes), "change")
    columns = (
        version.number,
        version.id,
        f"{version.created_date:%Y-%m-%dT%H:%M:%SZ}",
        version.author_name or "-",
        summary,
    )
    return "\t".join(plain(str(column)) for column in columns)


def _json(value: Any) -> str:
    return plain(json.dumps(value, ensure_ascii=False))


def plain(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(letter if letter.isprintable() else letter.encode("unicode_escape").decode() for letter in text)
