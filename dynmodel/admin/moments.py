"""Moments on the admin's screens, shown and typed in the active time zone."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, time
from typing import Any

from django import forms
from django.contrib.admin.options import FORMFIELD_FOR_DBFIELD_DEFAULTS, BaseModelAdmin
from django.contrib.admin.widgets import AdminSplitDateTime
from django.db.models import DateTimeField
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timezone import get_current_timezone, get_current_timezone_name
from django.utils.translation import gettext as _

from dynmodel.schema.clock import from_wall_time, in_zone, is_repeated, moment_text, offset_text

_WITH_OFFSET = re.compile(r"(.*?)\s*([+-]\d\d:\d\d(?::\d\d)?)")


@dataclass
class MomentColumn:
    """Stands for a model's field in a list, or among a form's read-only values, and names the zone of each value.

    Two for one field are equal, since the admin asks for its columns again to learn which can be sorted.
    """

    field: Any

    def __post_init__(self) -> None:
        self.__name__ = self.admin_order_field = self.field.name
        self.short_description = self.field.verbose_name

    def __hash__(self) -> int:
        return hash(self.field)

    def __call__(self, record: Any) -> str:
        moment = getattr(record, self.field.name)
        return "-" if moment is None else format_html('<span class="nowrap">{}</span>', moment_text(moment))


class MomentWidget(AdminSplitDateTime):
    """Names its zone. Where the time alone would not lead back to the moment, it has an offset after it."""

    class Media:
        css = {"all": ["dynmodel/moments.css"]}

    def decompress(self, value: datetime | None) -> Any:
        if value is None:
            return [None, None]
        zone = get_current_timezone()
        local = in_zone(value, zone)
        if local.tzinfo is zone and not is_repeated(local):
            return [local.date(), local.time()]
        return [local.date(), f"{local:%H:%M:%S}{offset_text(local)}"]

    def render(self, *args: Any, **options: Any) -> SafeString:
        return format_html(
            '<div class="moment">{}<div class="moment-zone">{}</div></div>',
            super().render(*args, **options),
            get_current_timezone_name(),
        )


class _TimeWithOffset(forms.TimeField):
    def to_python(self, value: Any) -> time | None:
        if not (isinstance(value, str) and (found := _WITH_OFFSET.fullmatch(value.strip()[:100]))):
            return super().to_python(value)
        try:
            zone = time.fromisoformat(f"00:00{found[2]}").tzinfo
        except ValueError:
            zone = None
        if zone is None or (wall := super().to_python(found[1])) is None:
            raise forms.ValidationError(self.error_messages["invalid"], code="invalid")
        return wall.replace(tzinfo=zone)


class MomentField(forms.SplitDateTimeField):
    """Gives moments in UTC. A time that the clocks skip or repeat is refused with the way out."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        day, clock = self.fields
        self.fields = [day, _TimeWithOffset(required=False, error_messages=clock.error_messages)]

    def compress(self, data_list: Any) -> datetime | None:
        if not data_list or None in data_list:
            return super().compress(data_list)
        typed, zone = datetime.combine(*data_list), get_current_timezone()
        try:
            if typed.tzinfo is None:
                return from_wall_time(typed, zone)
            moment = typed.astimezone(UTC)
        except OverflowError:
            raise forms.ValidationError(self.error_messages["invalid_date"], code="invalid_date") from None
        except ValueError as error:
            raise forms.ValidationError(str(error), code="ambiguous_timezone") from None
        # An offset that was left behind when the day was changed would move the time by an hour, unnoticed.
        if in_zone(moment, zone).utcoffset() != typed.utcoffset():
            message = _("The clocks in %(zone)s are not at %(offset)s then. Write the time without it.")
            raise forms.ValidationError(message % {"zone": zone, "offset": offset_text(typed)}, code="wrong_offset")
        return moment


#: For a `DateTimeField` in `formfield_overrides`.
MOMENT_INPUT: dict[str, Any] = {"form_class": MomentField, "widget": MomentWidget}


def use_moment_inputs(model_admin: BaseModelAdmin[Any]) -> None:
    """For the admin of an ordinary model, unless it has chosen an input of its own."""
    if model_admin.formfield_overrides[DateTimeField] == FORMFIELD_FOR_DBFIELD_DEFAULTS[DateTimeField]:
        vars(model_admin)["formfield_overrides"] = {**model_admin.formfield_overrides, DateTimeField: MOMENT_INPUT}
