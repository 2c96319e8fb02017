"""Writes a parsed formula as text again."""

from decimal import Decimal

from dynmodel.schema.formulas.syntax import Literal, NamePath, Syntax, Word, spell_name

#: How tightly each operator binds, as in the grammar.
BINDING = {"or": 1, "and": 2, "not": 3, "+": 5, "-": 5, "*": 6, "/": 6, "%": 6} | dict.fromkeys(
    ("in", "=", "!=", "<", "<=", ">", ">="), 4
)


def spell_text(text: str) -> str:
    """As a literal, whatever characters it has."""
    return "'" + text.replace("'", "''") + "'"


def spell(syntax: Syntax, at_least: int = 0) -> str:
    """A text that parses to the same tree. It is in brackets if it binds less tightly than `at_least`."""
    if isinstance(syntax, Literal):
        return _literal(syntax.value)
    if isinstance(syntax, NamePath):
        return ".".join(spell_name(word.text) for word in syntax.words)
    name, arguments = syntax.name, syntax.arguments
    if name not in BINDING:
        where = f" where {spell(syntax.where)}" if syntax.where else ""
        return f"{name}({', '.join(map(spell, arguments))}{where})"
    binding = BINDING[name]
    if name == "not":
        text = f"not {spell(arguments[0], binding)}"
    elif name == "in":
        text = f"{spell(arguments[0], binding + 1)} in ({', '.join(map(spell, arguments[1:]))})"
    else:
        # Comparisons do not chain, and the other operators bind to the left.
        left = spell(arguments[0], binding + (binding == BINDING["="]))
        text = f"{left} {name} {spell(arguments[1], binding + 1)}"
    return f"({text})" if binding < at_least else text


def _literal(value: Word | Decimal | bool | None) -> str:
    if isinstance(value, Word):
        return spell_text(value.text)
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "null" if value is None else str(value).lower()
