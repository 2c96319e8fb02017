"""The two steps of an import into an entity: the file, and what its columns mean."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dynmodel.records.access import Access
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.transfer.limits import MAX_IMPORT_BYTES
from dynmodel.transfer.loading.links import BY_ID, match_choices
from dynmodel.transfer.loading.mapping import Sheet, Target, likely_key, likely_targets
from dynmodel.transfer.options import Notation

_WAYS: dict[str, tuple[Any, list[tuple[str, Any]]]] = {
    "date_order": (
        gettext_lazy("Date order"),
        [("dmy", gettext_lazy("Day first")), ("mdy", gettext_lazy("Month first")), ("ymd", gettext_lazy("Year first"))],
    ),
    "decimal_mark": (
        gettext_lazy("Decimal mark"),
        [("point", gettext_lazy("Point: 1,234.5")), ("comma", gettext_lazy("Comma: 1.234,5"))],
    ),
}


class UploadForm(forms.Form):
    file = forms.FileField(
        label=gettext_lazy("File"),
        help_text=gettext_lazy("CSV, TSV, XLSX, JSON or SQLite, of up to 200 MB. You see a preview first."),
        widget=forms.FileInput(attrs={"data-max-bytes": MAX_IMPORT_BYTES}),
    )
    encoding = forms.CharField(
        label=gettext_lazy("Encoding"),
        required=False,
        max_length=40,
        help_text=gettext_lazy("Only if the file is refused or its letters look wrong, such as cp1251."),
    )
    delimiter = forms.CharField(
        label=gettext_lazy("Delimiter"),
        required=False,
        max_length=5,
        help_text=gettext_lazy("Only if it is guessed wrongly: one character, or tab, space or none."),
    )
    header_row = forms.IntegerField(
        label=gettext_lazy("Header row"),
        required=False,
        min_value=0,
        help_text=gettext_lazy("Only if it is guessed wrongly. With 0 there is no header."),
    )
    last_row = forms.IntegerField(
        label=gettext_lazy("Last row"),
        required=False,
        min_value=1,
        help_text=gettext_lazy("The rows below it are left out."),
    )

    @property
    def layout(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if name != "file" and value != ""}


class MappingForm(forms.Form):
    """It offers only `attributes`, so nothing else can be written through it."""

    def __init__(
        self,
        data: Any,
        sheet: Sheet,
        entity_class: EntityClass,
        attributes: Sequence[AttributeField],
        access: Access,
        *,
        may_fire: bool = False,
    ) -> None:
        super().__init__(data)
        self.sheet, self._entity_class, self._access = sheet, entity_class, access
        self._targets = {Target(BY_ID): _("The record's id (only as the key)")}
        keys = [("", _("Add every row as a new record")), (BY_ID, _("Update by %(key)s") % {"key": "id"})]
        for each in attributes:
            name, label = each.attribute.name, str(each.field.verbose_name)
            if each.attribute.to:
                self._targets |= {Target(name, by): f"{label} ({by})" for by in match_choices(each, access)}
            else:
                self._targets[Target(name)] = label
            if each.attribute.type not in ("many", "json"):
                keys.append((name, _("Update by %(key)s") % {"key": label}))
        likely = likely_targets(sheet, attributes, access)
        choices = [("", _("Leave out")), *((".".join(target), label) for target, label in self._targets.items())]
        for column in sheet.columns:
            self.fields[f"column_{column.position}"] = forms.ChoiceField(
                choices=choices,
                required=False,
                initial=".".join(likely.get(column.position, ())),
                widget=forms.Select(attrs={"aria-label": column.header or f"#{column.position + 1}"}),
            )
        self._key_choices = dict(keys)
        self.fields["key"] = forms.ChoiceField(
            label=_("Existing records"),
            choices=keys,
            initial=likely_key(sheet, likely, entity_class, access),
            required=False,
            help_text=_("With a key, a row that matches a record updates it, and any other row is added."),
        )
        doubts: dict[str, str] = {question.option: question.message for question in sheet.questions.values()}
        for option, (title, ways) in _WAYS.items():
            choices = [("", _("As the values show")), *ways]
            self.fields[option] = forms.ChoiceField(
                label=title, choices=choices, required=False, help_text=doubts.get(option, "")
            )
        self.fields["skip_bad_rows"] = forms.BooleanField(
            label=_("Skip the rows that cannot be loaded"), label_suffix="", required=False
        )
        if may_fire:
            self.fields["fire_automations"] = forms.BooleanField(
                label=_("Fire automations"),
                label_suffix="",
                required=False,
                help_text=_("For each row, as if it were typed in. That may send emails and call other systems."),
            )

    def columns(self) -> list[Any]:
        return [(column, self[f"column_{column.position}"]) for column in self.sheet.columns]

    def settings(self) -> list[Any]:
        return [self[name] for name in self.fields if not name.startswith("column_")]

    @property
    def targets(self) -> dict[int, Target]:
        chosen = {each.position: self.cleaned_data.get(f"column_{each.position}") for each in self.sheet.columns}
        return {position: Target(*text.split(".")) for position, text in chosen.items() if text}

    @property
    def unused_key(self) -> str | None:
        """The choice that would update records, where the user has chosen to add every row."""
        key = (
            None if self.cleaned_data["key"] else likely_key(self.sheet, self.targets, self._entity_class, self._access)
        )
        return self._key_choices[key] if key else None

    @property
    def notation(self) -> Notation:
        return Notation(**{name: self.cleaned_data.get(name) or None for name in _WAYS})

    def clean(self) -> None:
        names = [target.attribute for target in self.targets.values()]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            self.add_error(None, _("Two columns go into %(name)s. Leave one out.") % {"name": repeated})
        questions = (each for at, each in self.sheet.questions.items() if at in self.targets)
        for option in {each.option for each in questions if not each.is_answered_by(self.notation)}:
            self.add_error(option, _("The file does not show this. Choose one."))
