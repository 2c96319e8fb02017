"""Reviews, findings and versions as lines for a terminal."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from dynmodel.review import Review
from dynmodel.schema import Finding
from dynmodel.schema.names import counted
from dynmodel.storage.models import Version


def review_lines(review: Review) -> Iterator[str]:
    if not review.has_changes:
        yield "No changes."
    yield from (f"- {plain(change.message)}" for change in review.changes)
    yield from finding_lines(review.findings)


def finding_lines(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        yield f"{finding.severity}{f', line {finding.line}' if finding.line else ''}: {plain(finding.message)}"
        for entry in finding.unmatched or ():
            yield f"    unmatched: {_json(entry['text'])} in {counted(entry['rows'], 'record')}"
        for sample in finding.samples or ():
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
