"""Judges a draft with no language model."""

import json
import re
from collections.abc import Iterator

from agent.builder.evaluators.soundness import check_soundness
from agent.builder.evaluators.subject import NO_DRAFT
from agent.builder.service_types import AGENT_NAME, Plan
from agent.evaluation import Effect, Evaluation, EvaluationContext, Evaluator, Subject
from dynmodel.schema import Document, ModelInvalidError, diff, read_yaml, validate
from dynmodel.schema.names import listed
from dynmodel.schema.uids import assign_uids


class DraftQuality(Evaluator):
    """Only what the run changed is held against it. The score is the share of the five checks that passed."""

    component_id = "draft-quality"
    default_agents = (AGENT_NAME,)

    def evaluate(self, context: EvaluationContext) -> Evaluation | Effect:
        if context.subject.draft is None:
            return self.effects().inconclusive(NO_DRAFT)
        try:
            before, after = documents_of(context.subject)
        except ModelInvalidError as error:
            return Evaluation(passed=False, explanation=error.message, score=0, label="valid")
        known = {finding.id for finding in validate(before)}
        checks = {
            "valid": [finding.message for finding in validate(after) if finding.id not in known],
            "scope": list(_unplanned(before, after, context.subject.plan)),
            **check_soundness(before, after),
        }
        failed = {name: problems[:30] for name, problems in checks.items() if problems}
        passing = "The draft is valid, keeps to its plan, and has sound types, references and display attributes."
        return Evaluation(
            passed=not failed,
            explanation=listed([each for problems in failed.values() for each in problems]) or passing,
            score=1 - len(failed) / len(checks),
            label=", ".join(failed) or "sound",
            attributes=failed,
        )


def documents_of(subject: Subject) -> tuple[Document, Document]:
    """What the run started from, and its draft."""
    before = read_yaml(subject.starting_yaml).document if subject.starting_yaml else Document()
    before = assign_uids(before, Document())
    return before, assign_uids(read_yaml(subject.draft.candidate_yaml).document, before)


def _unplanned(before: Document, after: Document, plan: Plan | None) -> Iterator[str]:
    """Goes by the names in the plan's steps, and not by applying them, which would only repeat the builder's work."""
    steps = [
        set(re.findall(r"\w+", json.dumps([step.action.split("_"), step.entity, step.arguments], ensure_ascii=False)))
        for step in (plan.steps if plan else ())
    ]
    names: dict[str, set[str]] = {}
    parents: dict[str, str] = {}
    for document in (before, after):
        # Removing an entity removes its reports.
        names |= {report.uid: {report.name, report.of} for report in document.reports}
        for owner in (*document.entities, *document.enumerations):
            children = getattr(owner, "attributes", None) or getattr(owner, "values", ())
            parents |= {child.uid: owner.uid for child in children}
            for each in (owner, *children):
                names.setdefault(each.uid, set()).add(each.name)

    def is_named(uid: str, words: set[str]) -> bool:
        return bool(names[uid] & words) and (uid not in parents or is_named(parents[uid], words))

    for change in diff(before, after):
        # A step on an enumeration also corrects the defaults of the attributes that use it.
        used = {
            each.enumeration for _, each in after.attributes() if each.uid == change.uid and change.kind == "changed"
        }
        if not any(
            is_named(change.uid, words)
            or bool(used & words and {"enum", "enumeration"} & words)
            # Merging values rewrites the formulas that name them, in rules, saved views and reports.
            or (change.kind == "changed" and change.element in ("entity", "report") and "merge_into" in words)
            or (change.kind == "reordered" and "reorder" in words)
            or (change.kind == "changed" and change.element == "value" and names[parents[change.uid]] & words)
            for words in steps
        ):
            yield f"The plan did not name this: {change.message}"
