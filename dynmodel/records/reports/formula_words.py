"""A report's formula in labels, to head a column that is more than one attribute."""

from dataclasses import dataclass, replace
from decimal import Decimal

from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.records.access import Access
from dynmodel.records.reports.wording import language, member_label
from dynmodel.records.wording.labels import in_sentence
from dynmodel.records.wording.values import format_value, plain_text
from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.spelling import BINDING
from dynmodel.schema.formulas.syntax import Application, Literal, NamePath, Syntax, Word, parse
from dynmodel.schema.scope import Member

_SIGNS = {"*": "\u00d7", "/": "÷", "-": "\u2212", "<=": "≤", ">=": "≥"}
#: These only tidy their first argument, so they do not change what a figure is.
_TIDYING = ("round", "coalesce")
_TIGHTEST = max(BINDING.values()) + 1


def formula_heading(access: Access, entity: Entity, text: str) -> str:
    """Such as "Total per invoice" for `round(sum(total) / count())`. For a formula that the user may run."""
    syntax = parse(text)
    while isinstance(syntax, Application) and syntax.name in _TIDYING:
        syntax = syntax.arguments[0]
    return str(capfirst(_Words(access, entity, entity).of(syntax)))


def condition_words(access: Access, entity: Entity, text: str) -> str:
    """Of the `where` in a formula that is one aggregate."""
    syntax = parse(text)
    return _Words(access, entity, entity).condition(syntax) if isinstance(syntax, Application) else ""


@dataclass(frozen=True)
class _Words:
    access: Access
    #: What `this` is.
    entity: Entity
    #: Whose attributes plain names are. After a list's `where`, that is the listed entity.
    owner: Entity

    def of(self, syntax: Syntax, at_least: int = 0) -> str:
        if isinstance(syntax, Literal):
            return _literal(syntax.value)
        if isinstance(syntax, NamePath):
            labels = [in_sentence(member_label(each)) for each in self._path(syntax)]
            return " ".join(labels or [word.text for word in syntax.words])
        if syntax.name not in BINDING:
            return self._call(syntax, at_least)
        text = self._operation(syntax, BINDING[syntax.name])
        return f"({text})" if BINDING[syntax.name] < at_least else text

    def condition(self, syntax: Application) -> str:
        lists = [each for argument in syntax.arguments for each in self._path(argument) if each.is_list]
        listed = self.access.state.classes.get(str(lists[-1].leads_to)) if lists else None
        return replace(self, owner=listed.entity if listed else self.owner).of(syntax.where) if syntax.where else ""

    def _operation(self, syntax: Application, binding: int) -> str:
        name, (first, *rest) = syntax.name, syntax.arguments
        if name == "not":
            return _("not %s") % self.of(first, _TIGHTEST)
        left = self.of(first, binding)
        if name == "/" and rest == [Application("count", ())]:
            record = in_sentence(self.entity.label_in(language()))
            return _("%(value)s per %(record)s") % {"value": left, "record": record}
        words = {"=": _("is"), "in": _("is"), "!=": _("is not"), "and": _("and"), "or": _("or")}
        right = f" {words['or']} ".join(self._choice(first, each) or self.of(each, binding + 1) for each in rest)
        return f"{left} {words.get(name) or _SIGNS.get(name, name)} {right}"

    def _call(self, syntax: Application, at_least: int) -> str:
        name, arguments = syntax.name, syntax.arguments
        tests = {"contains": _("contains"), "starts_with": _("starts with"), "ends_with": _("ends with")}
        if name in tests:
            text = f"{self.of(arguments[0], _TIGHTEST)} {tests[name]} {self.of(arguments[1], _TIGHTEST)}"
            return f"({text})" if BINDING["="] < at_least else text
        if name == "lower":
            return _("%s in lower case") % self.of(arguments[0], _TIGHTEST)
        if name in ("today", "now"):
            return _("today") if name == "today" else _("now")
        patterns = {
            "sum": "%s",
            "count": _("number of %s"),
            "count_distinct": _("different values of %s"),
            "avg": _("average %s"),
            "min": _("lowest %s"),
            "max": _("highest %s"),
        }
        if name not in patterns or len(arguments) > 1:
            return f"{name}({', '.join(map(self.of, arguments))})"
        subject = "".join(self.of(each, at_least if name == "sum" else _TIGHTEST) for each in arguments)
        text = patterns[name] % (subject or in_sentence(self.entity.plural_in(language())))
        return f"{text} ({self.condition(syntax)})" if syntax.where else text

    def _choice(self, subject: Syntax, value: Syntax) -> str | None:
        """The label of a text that is compared with an enum."""
        path = self._path(subject)
        if not (path and path[-1].attribute.enumeration and isinstance(value, Literal)):
            return None
        field = self.access.state.entity_class(path[-1].owner.name).fields[path[-1].attribute.name]
        return format_value(field, value.value.text) if isinstance(value.value, Word) else None

    def _path(self, syntax: Syntax) -> list[Member]:
        """Empty unless it is a path, and every step is found."""
        names = [word.text for word in syntax.words] if isinstance(syntax, NamePath) else []
        scope, path = self.access.state.layout.scope, []
        owner: Entity | None = self.owner
        if names[:1] == ["this"]:
            owner, names = self.entity, names[1:]
        for name in names:
            if owner is None or (member := scope.members(owner).get(name)) is None:
                return []
            path.append(member)
            owner = scope.entity(str(member.leads_to))
        return path


def _literal(value: Word | Decimal | bool | None) -> str:
    if isinstance(value, Word):
        return f"“{value.text}”"
    return _("empty") if value is None else plain_text(value)
