"""An entity's `views`: its list with the saved views, its form, its board and its calendar."""

from typing import Annotated

from pydantic import BeforeValidator

from dynmodel.schema.parts import Label, Part, Text, translated

#: A form sends an empty box as empty text, which counts as left out.
OptionalText = Annotated[Text | None, BeforeValidator(lambda text: None if text == "" else text)]


class SavedView(Part):
    """A way to look at the list that everybody is offered. What it leaves out is as in the list."""

    label: Label
    where: OptionalText = None
    ordering: tuple[Text, ...] | None = None
    columns: tuple[Text, ...] | None = None
    group_by: OptionalText = None

    def label_in(self, language: str = "en") -> str:
        return translated(self.label, language)

    @property
    def key(self) -> str:
        """Tells it from the entity's other saved views, in any language."""
        return _key(self.label_in())


def _key(label: str) -> str:
    return " ".join(label.casefold().split())


class ListView(Part):
    columns: tuple[Text, ...] | None = None
    filters: tuple[Text, ...] | None = None
    search: tuple[Text, ...] | None = None
    #: A `-` before a name sorts downwards.
    ordering: tuple[Text, ...] | None = None
    #: The numbers that are added up under the list.
    totals: tuple[Text, ...] | None = None
    saved: tuple[SavedView, ...] = ()

    def saved_view(self, label: str) -> SavedView | None:
        """By its English label, or else by a translation. Case and spacing do not count."""
        translations = ((view, view.label.values()) for view in self.saved if isinstance(view.label, dict))
        by_translation = (view for view, texts in translations if _key(label) in map(_key, texts))
        return next((view for view in self.saved if view.key == _key(label)), next(by_translation, None))


class Section(Part):
    label: Label | None = None
    attributes: tuple[Text, ...]


class FormView(Part):
    sections: tuple[Section, ...] = ()
    read_only: tuple[Text, ...] = ()


class BoardView(Part):
    """Cards in a column for each value of `by`, an enum or a reference."""

    by: Text


class CalendarView(Part):
    """Records on the day or at the moment that `starts` holds, lasting until `ends`."""

    starts: Text
    ends: OptionalText = None


class Views(Part):
    list: ListView = ListView()
    form: FormView = FormView()
    board: BoardView | None = None
    calendar: CalendarView | None = None
    read_only: bool = False
