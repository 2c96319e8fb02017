"""Splits a message into commands and parses each of them."""

import difflib
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from anyascii import anyascii
from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from dynmodel.schema.types import TYPES

#: Links and enums have phrases of their own.
TYPE_WORDS = tuple(name for name, definition in TYPES.items() if not definition.needs_target)
#: One example of each form that works on the model.
FORMS = (
    "create entity Customer with name (required), email (email, unique), credit limit (decimal)",
    "create entity Order with total (decimal, min 0), status (default new, one of new, paid, shipped)",
    "link Order to Customer",
    "link Order to Customer as payer (on delete set null)",
    "link Order to auth.User as owner",
    "link Customer to many Order as favourites",
    "extend auth.User with phone, photo (file)",
    "add due date (date) to Order",
    "add refunded to Order.status",
    "add gross (decimal, formula total * 1.2) to Order",
    "merge refunded into paid in Order.status",
    "set formula of Order.gross to round(total * 1.25)",
    "add first name (fill \"before(name, ' ')\") to Customer",
    "rename Customer.email to contact email",
    "change Order.total to integer",
    "change Customer.name to list",
    "make Order.due_date required",
    "set display of Customer to name",
    "set max of Order.total to 5000",
    "clear max of Order.total",
    "set rule small of Order to total < 1000 or status != 'new'",
    "set message of Order.small to A new order must be under 1000",
    "make Order unique by customer, due date (where status = 'new')",
    "set columns of Order to customer, status, gross",
    "set section Money of Order to total, gross",
    "set unit of Order.total to EUR",
    "set decimal mark of Order.total to comma",
    "add receipt (file, accept image) to Order",
    "set totals of Order to total, gross",
    "set view Overdue of Order to due_date < today() and status = 'new'",
    "set ordering of Order.Overdue to due date",
    "set grouping of Order.Overdue to customer",
    "set board of Order to status",
    "set calendar of Order to due date",
    "set report revenue of Order to sum(total) by year(due_date), month(due_date) where status != 'new' as bar",
    "remove report revenue",
    "set automation paid of Order to on change when status = 'paid' then set due date = today() then webhook erp",
    "set automation ship of Order to button for Sales when status = 'paid' then set status = 'shipped'",
    "set automation remind of Order to on schedule 0 8 * * 1 then email customer.contact_email subject 'Please pay'",
    "remove automation remind of Order",
    "set menu of Order to Sales",
    "set history of Order to 90 days",
    "set locked of Order to status = 'shipped'",
    'add changed at (datetime, on save "now()") to Order',
    "make Order read only",
    "reorder Order as status, total",
    "allow Sales to view, add, change Customer",
    "allow Sales to view, change Order where owner = user()",
    "forbid Sales to change Customer",
    "allow Accounts to view Customer.credit_limit",
    "add street, city, country, languages to Customer",
    "turn Customer.country into Country",
    "turn Customer.languages into many Language",
    "move street, city from Customer to Address",
    "move city from Address to Customer",
    "fill Address from Customer with customer = id, street = street where street is not null",
    "remove credit limit from Customer",
    "create enumeration Priority with low, high",
    "remove enumeration Priority",
    "remove favourites from Customer",
    "remove entity Order",
    "rename Customer to Client",
    "sample Client with name = Harbour Cafe, contact email = office@harbour.example",
    "describe Client",
)
UNDO_FORMS = ("undo", "undo 2 edits", "undo all edits", "undo publish", "undo samples", "restore version 3")
#: With those that are sent alone, since their reply is no plan.
ALL_FORMS = (
    *FORMS,
    "show customer, total of Order where status = 'paid' sorted by -total limit 10",
    "show sum(total) of Order by customer sorted by -sum(total) limit 5 as bar titled Best customers",
    *UNDO_FORMS,
)

_COMMAND = re.compile(r'(?:"[^"\n]*"|[^;\n])+')


@dataclass(frozen=True)
class Phrase:
    text: str
    quoted: bool = False


@dataclass(frozen=True)
class Path:
    owner: Phrase
    member: Phrase | None = None


@dataclass(frozen=True)
class Link:
    type: str
    #: An entity, or with a member a host model.
    target: Path


@dataclass(frozen=True)
class Command:
    #: The name of its rule in the grammar.
    verb: str
    arguments: tuple[Any, ...]


class NotACommandError(Exception):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text

    def nearest_forms(self) -> list[str]:
        typed = self.text[:200].lower()
        return sorted(
            ALL_FORMS,
            key=lambda form: (
                form.split()[0] in typed.split(),
                difflib.SequenceMatcher(None, typed, form.lower()).ratio(),
            ),
            reverse=True,
        )[:3]


def parse_message(message: str) -> list[Command]:
    """Raises NotACommandError for the first part that is not one."""
    texts = [text.strip() for text in _COMMAND.findall(re.sub("[“”„]", '"', message)) if text.strip()]
    if not texts:
        raise NotACommandError(message)
    return [_parse(text) for text in texts]


def _parse(text: str) -> Command:
    try:
        # Capitals in a name are kept for its label, unless they are all that the command has.
        tree = _Reader().transform(_parser().parse(text.lower() if text.isupper() and '"' not in text else text))
    except UnexpectedInput:
        raise NotACommandError(text) from None
    return Command(str(tree.data), tuple(tree.children))


@cache
def _parser() -> Lark:
    grammar = files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(f"{grammar}\nTYPE: /({'|'.join(TYPE_WORDS)})\\b/i\n", parser="earley", lexer="dynamic")


def option_key(token: str) -> str:
    """A keyword in its one spelling. Matching that ignores case lets in letters such as the Turkish dotted I."""
    return "_".join(anyascii(token).lower().replace("-", " ").split())


@v_args(inline=True)
class _Reader(Transformer[Token, Any]):
    """Turns the parts of a command into plain values. Options become the keys of an attribute."""

    def phrase(self, *words: Token) -> Phrase:
        return Phrase(words[0][1:-1], quoted=True) if words[0].type == "QUOTED" else Phrase(" ".join(words))

    def value(self, token: Token) -> str:
        return str(token[1:-1] if token.type == "QUOTED" else token)

    def rest(self, token: Token) -> str:
        return str(token[1:-1] if re.fullmatch('"[^"]+"', token) else token)

    def path(self, owner: Phrase, member: Phrase | None) -> Path:
        return Path(owner, member)

    member = path

    def phrases(self, *items: Any) -> list[Any]:
        return list(items)

    attributes = members = phrases

    def actions(self, *tokens: Token) -> list[str]:
        return [option_key(token) for token in tokens]

    def attribute(self, name: Phrase, options: list[tuple[str, Any]] | None) -> tuple[Phrase, list[tuple[str, Any]]]:
        return name, options or []

    options = phrases

    def type(self, named: Token | Path) -> tuple[str, Any]:
        return "type", Link("reference", named) if isinstance(named, Path) else option_key(named)

    def many(self, target: Path) -> tuple[str, Any]:
        return "type", Link("many", target)

    def one_of(self, values: list[Phrase]) -> tuple[str, Any]:
        return "type", values

    def from_rows(self) -> tuple[str, Any]:
        return "type", []

    def flag(self, negation: Token | None, word: Token) -> tuple[str, Any]:
        key = {"optional": "required", "indexed": "index"}.get(option_key(word), option_key(word))
        return key, (option_key(word) != "optional") == (negation is None)

    def setting(self, key: Token, value: str) -> tuple[str, Any]:
        return option_key(key), value
