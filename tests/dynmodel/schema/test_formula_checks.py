import pytest

from dynmodel.schema import (
    Document,
    ModelInvalidError,
    OperationError,
    apply_operations,
    diff,
    read_yaml,
    validate,
    write_yaml,
)
from dynmodel.schema.document import translated
from dynmodel.schema.operations import require_plain_meaning
from dynmodel.schema.uids import assign_uids
from tests.support.model import OPERATIONS, add, remove, rename, update
from tests.support.shop import SHOP

SHOP_DOCUMENT = read_yaml(SHOP).with_uids(Document()).document


def applied(*operations, document=SHOP_DOCUMENT):
    result = apply_operations(document, OPERATIONS.validate_python(operations))
    return read_yaml(write_yaml(result)).with_uids(document).document


def problems(*operations):
    return [(each.code, each.message) for each in validate(applied(*operations))]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("sum(orders.totl)", "Order has nothing named 'totl'. Did you mean 'total'?"),
        ("orders.total", "is a list. Put it in one of count, sum"),
        ("sum(name)", "needs a list of records"),
        ("sum(orders.status)", "`sum` does not work on a value of OrderStatus"),
        ("count(orders where total)", "must be true or false"),
        ("count(orders where status = 'payed')", "'payed' is not a value of OrderStatus. Did you mean 'paid'?"),
        ("name * 2", "`*` takes a number and a number, but has text and a number"),
        ("name + 2", "use `concat`"),
        ("name", "The result is text, but the attribute holds a number"),
        ("if(name = 1, 1)", "needs values of one type"),
        ("today() - '30.1.2031'", "'30.1.2031' is not a date"),
        ("name.length", "leads to no other record"),
        ("lenght(name)", "Did you mean 'length'?"),
        ("abs(1 where true)", "`where` goes only with"),
        ("__import__('os')", "The character _ at position 1 has no meaning"),
        ("length('abc)", "starts a text that never ends"),
        ("(1 + ", "ends too early"),
        ("in + 1", "write it in backticks"),
        ("1" + " " * 2000, "2,000 characters at most"),
        ("-(" * 600 + "id" + ")" * 600, "levels deep"),
        ("+".join("1" * 900), "levels deep"),
    ],
)
def test_a_faulty_formula_is_a_finding_that_names_the_cause(formula, words):
    ((code, message),) = problems(add("Customer", "x", "decimal", formula=formula))
    assert code == "INVALID_FORMULA"
    assert words in message


def test_a_cycle_is_a_finding_that_spells_it_out():
    found = problems(
        add("Customer", "a", "decimal", formula="sum(orders.b)"), add("Order", "b", "decimal", formula="customer.a")
    )
    assert [code for code, _ in found] == ["FORMULA_CYCLE"] * 2
    assert "Customer.a uses Order.b uses Customer.a" in found[0][1]


def test_formulas_that_double_each_other_are_refused_before_they_are_written_out():
    chain = [add("Order", f"x{at}", "decimal", formula=f"x{at - 1} + x{at - 1}" if at else "total") for at in range(40)]
    assert "1,000 parts" in problems(*chain)[0][1]


def test_a_default_list_name_that_two_links_want_must_be_settled():
    second = add("Order", "payer", "reference", to="Customer")
    unnamed = {**update("Order", "customer"), "clear": ["reverse"]}
    assert (
        "give the one that you mean a `reverse`"
        in problems(unnamed, second, add("Customer", "n", "integer", formula="count(orders)"))[0][1]
    )
    assert problems(second, add("Customer", "n", "integer", formula="count(orders)")) == []


def unique(*attributes, where=None):
    return {"action": "add_unique", "entity": "Order", "attributes": attributes, "where": where}


def views(**views):
    return {"action": "set_views", "entity": "Order", "views": views}


RULE = {"action": "set_rule", "entity": "Order", "rule": "paid_has_total", "check": "status != 'paid' or total > 0"}


@pytest.mark.parametrize(
    ("operations", "code", "words"),
    [
        ([RULE, remove("Order", "total")], "INVALID_FORMULA", "nothing named 'total'"),
        (
            [RULE, {"action": "remove_enum_value", "enumeration": "OrderStatus", "value": "paid"}],
            "INVALID_FORMULA",
            "'paid'",
        ),
        ([unique("customer", "total"), remove("Order", "total")], "INVALID_UNIQUE", "not one of its attributes"),
        ([add("Order", "x", "decimal", formula="1"), unique("x")], "INVALID_UNIQUE", "a formula"),
        ([unique("total", where="customer.name = 'a'")], "INVALID_FORMULA", "own stored attributes"),
        ([unique("total", where="total * 2 > 1")], "INVALID_FORMULA", "own stored attributes"),
        ([unique("total", where="total > 0.001")], "INVALID_FORMULA", "can never be 0.001"),
        ([add("Order", "x", "text", default_formula="concat('No. ', id)")], "INVALID_FORMULA", "no id until"),
        ([add("Order", "x", "integer", default_formula="x + 1")], "FORMULA_CYCLE", "is to give a value"),
        ([views(list={"search": ["total"]})], "INVALID_VIEW", "of type decimal"),
        ([views(form={"sections": [{"attributes": ["total"]}] * 2})], "INVALID_VIEW", "already listed"),
        ([add("Order", "x", "decimal", formula="1", required=True)], "INVALID_OPTION", "stores nothing"),
        ([add("Order", "x", "many", to="Order", on_delete="cascade")], "INVALID_OPTION", "takes no `on_delete`"),
        ([add("Order", "x", "string", pattern="(?=a)")], "INVALID_VALUE", "no look-around"),
        ([add("Order", "x", "string", pattern="[a-z]+", default="A")], "INVALID_VALUE", "Must match"),
        ([add("Order", "x", "reference", to="auth.user")], "UNKNOWN_ENTITY", "Did you mean 'auth.User'?"),
        ([add("Order", "x", "reference", to="sessions.Session")], "UNKNOWN_ENTITY", "can be linked to"),
        (
            [add("Order", "x", "reference", to="auth.User"), add("Order", "y", "text", formula="x.password")],
            "INVALID_FORMULA",
            "nothing named 'password'",
        ),
        (
            [{"action": "set_replaces", "enumeration": "OrderStatus", "value": "new", "replaces": ["PAID"]}],
            "INVALID_VALUE",
            "also stands for paid",
        ),
    ],
)
def test_what_depends_on_something_missing_or_unfit_is_a_finding(operations, code, words):
    (found,) = problems(*operations)
    assert found[0] == code
    assert words in found[1]


USES = applied(
    RULE,
    unique("customer", "total", where="status in ('paid')"),
    views(list={"ordering": ["-total"]}, form={"sections": [{"label": "total", "attributes": ["total"]}]}),
    add("Customer", "total", "string", formula="concat('total: ',  sum(orders.total where status='paid'), 'paid')"),
)
RENAMES = [
    rename("Order", "total", "net"),
    update("Order", "customer", reverse="sales"),
    {"action": "rename_enum_value", "enumeration": "OrderStatus", "value": "paid", "new_name": "settled"},
    {"action": "rename_entity", "entity": "Customer", "new_name": "Client"},
]


def test_a_rename_rewrites_every_use_and_nothing_else():
    after = applied(*RENAMES, document=USES)
    client, order = after.entities
    assert client.attributes[-1].formula == "concat('total: ',  sum(sales.net where status='settled'), 'paid')"
    assert order.rules[0].check == "status != 'settled' or net > 0"
    assert order.unique[0].as_json() == {"attributes": ["customer", "net"], "where": "status in ('settled')"}
    assert order.views.as_json() == {
        "list": {"ordering": ["-net"]},
        "form": {"sections": [{"label": "total", "attributes": ["net"]}]},
    }
    assert [each.kind for each in diff(USES, after)] == ["renamed", "renamed", "changed", "renamed"]


def test_a_rename_by_hand_is_followed_in_the_same_way():
    text = write_yaml(USES)
    for old, new in [
        ("name: total, type: decimal", "name: net, type: decimal"),
        ("reverse: orders", "reverse: sales"),
        ("name: paid,", "name: settled,"),
        ("name: Customer", "name: Client"),
    ]:
        text = text.replace(old, new)
    assert read_yaml(text).with_uids(USES).document == applied(*RENAMES, document=USES)


def test_a_use_keeps_its_meaning_when_its_old_name_gets_a_new_bearer_by_hand():
    before = applied(add("Order", "tax", "decimal"), add("Order", "rest", "decimal", formula="total - tax"), RULE)
    text = write_yaml(before)

    def order(*edits):
        edited = text
        for old, new in edits:
            edited = edited.replace(old, new)
        return read_yaml(edited).with_uids(before).document.entities[1]

    shifted = ("name: total,", "name: gross,"), ("name: tax,", "name: total,")
    swapped = *shifted, ("name: gross,", "name: tax,")
    assert order(*shifted).attributes[-1].formula == "gross - total"
    assert order(*shifted, ("total - tax", "total - tax + 1")).attributes[-1].formula == "gross - total + 1"
    assert order(*swapped).attributes[-1].formula == "tax - total"
    assert order(*swapped, ("total - tax", "total * 2")).attributes[-1].formula == "total * 2"
    values = order(("name: new,", "name: x,"), ("name: paid,", "name: new,"), ("name: x,", "name: paid,"))
    assert (values.attributes[2].default, values.rules[0].check) == ("paid", "status != 'new' or total > 0")


def test_operations_whose_result_would_be_read_as_such_a_rename_are_refused():
    operations = [rename("Order", "total", "old"), add("Order", "total", "integer"), RULE]
    result = assign_uids(apply_operations(USES, OPERATIONS.validate_python(operations)), USES)
    with pytest.raises(OperationError, match="Publish the rename first"):
        require_plain_meaning(USES, result)
    require_plain_meaning(USES, assign_uids(apply_operations(USES, OPERATIONS.validate_python(operations[:2])), USES))


@pytest.mark.parametrize(("language", "text"), [("pt-br", "Brasil"), ("pt", "Portugal"), ("de", "Wien"), ("fi", "Any")])
def test_a_label_is_picked_by_language_and_region(language, text):
    assert translated({"de-AT": "Wien", "en": "Any", "pt": "Portugal", "pt-BR": "Brasil"}, language) == text


def test_too_long_a_list_is_refused_where_it_passes_the_limit():
    with pytest.raises(ModelInvalidError, match="Line 2002: There may be at most 2,000 entities"):
        read_yaml("entities:\n" + "- a\n" * 100_000 + "[")
