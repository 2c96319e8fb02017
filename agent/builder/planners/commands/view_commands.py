"""The commands for totals, saved views, boards, calendars and reports."""

from collections.abc import Sequence
from typing import Any

from agent.builder.planners.commands.clauses import split_clauses, without_chart
from agent.builder.planners.commands.naming import attribute_names, match, member_naming
from agent.builder.planners.commands.syntax import Path, Phrase, option_key
from agent.builder.planners.commands.workbench import Workbench
from agent.builder.planners.interface import PlannerError
from dynmodel.schema import Entity
from dynmodel.schema import operations as ops
from dynmodel.schema.names import loose_key, quote, suggest
from dynmodel.schema.reports import Report
from dynmodel.schema.view_diff import report_in_words, saved_view_in_words, saved_view_title
from dynmodel.schema.views import SavedView


class ViewCommands(Workbench):
    def do_update_views(self, word: str, owner: Phrase, phrases: Sequence[Phrase] = ()) -> None:
        key, entity = option_key(word), self._entity(owner)
        names = attribute_names(entity, phrases)
        change: dict[str, Any] = {key: names} if names else {"clear": [key]}
        if names and key != "totals":
            roles = ("by",) if key == "board" else ("starts", "ends")
            if len(names) > len(roles):
                takes = "one attribute" if key == "board" else "the attribute for its start, and one for its end"
                raise PlannerError(f"A {key} takes {takes}.")
            change = {key: dict(zip(roles, names, strict=False))}
        self._apply(ops.UpdateViews.model_validate({"entity": entity.name, **change}))

    def do_set_view(self, label: Phrase, owner: Phrase, where: str | None = None) -> None:
        entity = self._entity(owner)
        if where is None:
            self._apply(ops.RemoveSavedView(entity=entity.name, label=label.text))
            return
        view = entity.views.list.saved_view(label.text) or SavedView(label=label.text)
        view = view.replace(where=None if where.strip().lower() == "all records" else where)
        self._apply(ops.SetSavedView(entity=entity.name, view=view))

    def do_set_grouping(self, path: Path, phrase: Phrase | None = None) -> None:
        self._change_saved_view(path, "group_by", [phrase] if phrase else [])

    def _change_saved_view(self, path: Path, key: str, phrases: Sequence[Phrase]) -> None:
        assert path.member is not None
        entity = self._entity(path.owner)
        if (view := entity.views.list.saved_view(path.member.text)) is None:
            choices = suggest(path.member.text, [each.label_in() for each in entity.views.list.saved])
            raise PlannerError(f"{entity.name} has no saved view {quote(path.member.text)}.{choices}")
        names = attribute_names(entity, phrases)
        value = (names[0] if key == "group_by" else names) if names else None
        self._apply(ops.SetSavedView(entity=entity.name, view=view.replace(**{key: value})))

    def do_set_report(self, name: Phrase, owner: Phrase, text: str) -> None:
        old = self._report(name)
        naming = {"name": old.name, "label": old.label} if old else member_naming(name)
        report = Report.model_validate({**naming, "of": self._entity(owner).name, **_read_report(text)})
        self._apply(ops.SetReport(report=report))

    def do_remove_report(self, name: Phrase) -> None:
        self._apply(ops.RemoveReport(report=report.name if (report := self._report(name)) else name.text))

    def _rename_report(self, report: Report, phrase: Phrase) -> None:
        naming = member_naming(phrase)
        self._apply(ops.RenameReport(report=report.name, new_name=naming["name"]))
        if naming["label"] != report.label and not isinstance(report.label, dict):
            self._apply(ops.SetReport(report=report.replace(**naming)))

    def _report_at(self, path: Path) -> Report | None:
        """What `report revenue` means, unless an entity or an enumeration is called just that."""
        kind, _, name = path.owner.text.partition(" ")
        is_taken = match(self.document.entities, path.owner) or match(self.document.enumerations, path.owner)
        return (
            self._report(Phrase(name)) if kind.lower() == "report" and name and not (path.member or is_taken) else None
        )

    def _report(self, phrase: Phrase) -> Report | None:
        keys = {loose_key(phrase.text), loose_key(member_naming(phrase)["name"])}
        reports = self.document.reports
        by_label = (each for each in reports if loose_key(each.label_in()) in keys)
        return next((each for each in reports if loose_key(each.name) in keys), next(by_label, None))

    def _describe_views(self, entity: Entity) -> list[str]:
        views = entity.views
        lines = [f"- {saved_view_title(each)}: {saved_view_in_words(each)}" for each in views.list.saved]
        if views.list.totals:
            lines.append(f"- totals of {', '.join(views.list.totals)}")
        if views.board:
            lines.append(f"- board by {views.board.by}")
        if calendar := views.calendar:
            lines.append(f"- calendar from {calendar.starts}" + (f" to {calendar.ends}" if calendar.ends else ""))
        reports = (each for each in self.document.reports if each.of == entity.name)
        return lines + [f"- report {each.name}: {report_in_words(each)}" for each in reports]


def _read_report(text: str) -> dict[str, Any]:
    """Reads `VALUES [by GROUPS] [where CONDITION] [as CHART]`."""
    text, chart = without_chart(text)
    parts = split_clauses(text, "values", ("by", "where"))
    return {**parts, "where": parts.get("where", [None])[0], "chart": chart}
