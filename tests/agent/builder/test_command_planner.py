import pytest

from agent.builder.planners.commands import CommandPlanner
from agent.builder.planners.commands.syntax import FORMS
from agent.builder.planners.interface import AnsweredQuestion, PlannerError, PlanningRequest, RequestContext
from dynmodel.publishing import publish
from dynmodel.schema import Document, apply_operations, read_yaml, validate
from dynmodel.schema.operations.enumerating import with_texts
from tests.dynmodel.schema.test_operations import CASES
from tests.support.model import add, change, records, values
from tests.support.shop import SHOP

DOCUMENT = read_yaml(SHOP).with_uids(Document()).document


class Rows:
    def distinct_values(self, entity, attribute, limit):
        return ["North", "South"] if attribute.name == "name" else []


def reply(text, document=DOCUMENT, **context):
    request = PlanningRequest(text=text, document=document, rows=Rows(), context=RequestContext(**context))
    return CommandPlanner().reply(request, None)


COMMANDS = {
    "change Customer.name to list": [
        "Change Customer.name to the enumeration CustomerName, with the values in the records"
    ],
    "turn Customer.name into enumeration region": [
        "Change Customer.name to the enumeration Region, with the values in the records"
    ],
    "fill Order from Customer with total = count(orders where total > 1) where name != 'a'; clear fill of Order": [
        "Change entity Order: fill to (one record for each Customer where name != 'a' with total = "
        "count(orders where total > 1))",
        "Change entity Order: no fill",
    ],
    "make Order.customer create missing": ["Change Order.customer: create_missing to true"],
    "set board of Order to status; clear totals of Order": [
        "Change the views of Order: board grouping to status",
        "Change the views of Order: no totals",
    ],
    "set view Big ones of Order to total > 9; set columns of Order.big ones to total; clear view Big ones of Order": [
        "Set the saved view 'Big ones' of Order: records where total > 9",
        "Set the saved view 'Big ones' of Order: records where total > 9, with the columns total",
        "Remove the saved view 'Big ones' from Order",
    ],
    "set automation tell of Order to on create then webhook erp; remove automation tell of Order": [
        "Set the automation tell of Order: on create, call the webhook erp",
        "Remove the automation tell from Order",
    ],
    "set report sales of Order to sum(total); rename report sales to income; reorder reports as income; "
    "remove report income": [
        "Set the report sales: sum(total) of Order, as a number",
        "Rename report sales to income",
        "Order the reports: income first",
        "Remove report income",
    ],
    "create entity order line with qty (integer, min 1) and order (reference to order, on delete cascade)": [
        "Create entity OrderLine with qty (integer, min 1), order (reference to Order, on delete cascade)"
    ],
    "CREATE ENTITY TAG WITH NAME (REQUIRED).": ["Create entity Tag with name (string, required)"],
    "create entity Node with parent (reference to Node)": ["Create entity Node with parent (reference to Node)"],
    "add size (default XL, one of S, M and XL) to Order": [
        "Create enumeration OrderSize with s, m, xl",
        "Add size (OrderSize, default xl) to Order",
    ],
    'add date of birth (date), "reply to" (email), is required, list to customer': [
        "Add date_of_birth (date) to Customer",
        "Add reply_to (email) to Customer",
        "Add is_required (string) to Customer",
        "Add list (string) to Customer",
    ],
    "add Größe (float, default 1.5) to Order": ["Add grosse (float, default 1.5) to Order"],
    "link Customer to Order as first order (unique)": ["Add first_order (reference to Order, unique) to Customer"],
    "link Customer to Order": ["Add order (reference to Order) to Customer"],
    "rename Customer.email to contact email": ["Rename Customer.email to contact_email"],
    "rename entity Order to Sale; rename order status to Stage\nrename Stage.paid to settled": [
        "Rename entity Order to Sale",
        "Rename enumeration OrderStatus to Stage",
        "Rename the value Stage.paid to settled",
    ],
    "change Order.total to integer": ["Change Order.total: type to integer"],
    "make Customer.email required, not unique": ["Change Customer.email: required to true; unique to false"],
    "make Customer.name optional and indexed": ["Change Customer.name: required to false; index to true"],
    'set default of Order.status to On its way; set label of Order to "Sale; final"': [
        "Change Order.status: default to shipped",
        "Change entity Order: label to Sale; final",
    ],
    "allow Sales to vİew Order": ["Set the permissions of Order: view for Sales"],
    "allow Sales to change Order; allow sales to change Order where total < 9 and status in ('new', 'paid')": [
        "Set the permissions of Order: change for Sales",
        "Set the permissions of Order: change for Sales (where total < 9 and status in ('new', 'paid'))",
    ],
    "allow Sales to view Order where total is null; forbid Sales to view Order; allow Sales to view Order where true": [
        "Set the permissions of Order: view for Sales (where total is null)",
        "Set the permissions of Order: superusers only",
        "Set the permissions of Order: view for Sales (where true)",
    ],
    "set locked of Order to status = 'paid'; clear locked of Order": [
        "Change entity Order: locked to status = 'paid'",
        "Change entity Order: no locked",
    ],
    "set on save of Order.status to coalesce(old(status), 'new'); clear on save of Order.status": [
        "Change Order.status: on_save to coalesce(old(status), 'new')",
        "Change Order.status: no on_save",
    ],
    "clear min of Order.total": ["Change Order.total: no min"],
    "allow Sales Team to view and add Order": ["Set the permissions of Order: view for Sales Team; add for Sales Team"],
    "add on hold to Order.status; remove paid from OrderStatus": [
        "Add the value on_hold to OrderStatus",
        "Remove the value paid from OrderStatus",
    ],
    "remove Order.status; remove enumeration OrderStatus": [
        "Remove status from Order",
        "Remove enumeration OrderStatus",
    ],
    "remove entity Order": ["Remove entity Order"],
    'add gross (decimal, formula "round(total * 1.2)"), on (date, default formula "today()") to Order': [
        "Add gross (decimal, formula round(total * 1.2)) to Order",
        "Add on (date, default_formula today()) to Order",
    ],
    "set pattern of Customer.name to [A-Z]{2,5} (x|y).; set fill of Customer.email to lower(name) + '@example.com'": [
        "Change Customer.name: pattern to [A-Z]{2,5} (x|y).",
        "Change Customer.email: fill to lower(name) + '@example.com'",
    ],
    "link Order to auth.user; link Order to many Customer; add fans (many auth.User), scan (file) to Order": [
        "Add user (reference to auth.User) to Order",
        "Add customers (many Customer) to Order",
        "Add fans (many auth.User) to Order",
        "Add scan (file) to Order",
    ],
    "make Order.customer inline; change Order.customer to many Customer": [
        "Change Order.customer: inline to true",
        "Change Order.customer: type to many; to to Customer",
    ],
    "extend auth.User with phone; extend auth.User with born (date)": [
        "Create entity UserProfile for auth.User with phone (string)",
        "Add born (date) to UserProfile",
    ],
    "set rule has price of Order to total > 0; set message of Order.has_price to No; clear rule has price of Order": [
        "Set the rule has_price of Order: total > 0",
        "Set the rule has_price of Order: total > 0",
        "Remove the rule has_price from Order",
    ],
    "make Order unique by customer and total (where status in ('new')); make Order not unique by total, customer": [
        "Make Order unique by customer, total where status in ('new')",
        "Make Order no longer unique by total, customer",
    ],
    "set ordering of Order to -total, id; set section Money of Order to total; clear ordering of Order": [
        "Set the views of Order: list ordering to -total, id",
        "Set the views of Order: list ordering to -total, id; form sections to (label: Money; attributes: total)",
        "Set the views of Order: form sections to (label: Money; attributes: total)",
    ],
    "set history of Order to 1 day; set history of Order to 365; set history of Order to 0; clear history of Order": [
        "Change entity Order: days of history to 1",
        "Change entity Order: days of history to 365",
        "Change entity Order: days of history to 0",
        "Change entity Order: the usual history",
    ],
    "make Order read-only; make Order hidden; set menu of Order to Sales": [
        "Set the views of Order: read-only to true",
        "Change entity Order: menu hidden to true",
        "Change entity Order: menu section to Sales; menu hidden to true",
    ],
    "merge paid into shipped in Order.status; set replaces of OrderStatus.new to open, neu": [
        "Merge the value paid of OrderStatus into shipped",
        "Let OrderStatus.new replace open, neu",
    ],
    "reorder Order as status; reorder entities as Order; reorder Order.status as paid": [
        "Order the attributes of Order: status first",
        "Order the entities: Order first",
        "Order the values of OrderStatus: paid first",
    ],
    "allow Sales to view Order.total; forbid Sales to change Order.total; clear permissions of Order.total": [
        "Change Order.total: permission to view to Sales",
        "Change Order.total: permission to view to Sales; permission to change to an empty list",
        "Change Order.total: no permissions",
    ],
}


@pytest.mark.parametrize("text", COMMANDS)
def test_a_command_becomes_its_operations(text):
    operations = reply(text).operations
    assert [each.describe() for each in operations] == COMMANDS[text]
    assert validate(apply_operations(DOCUMENT, with_texts(DOCUMENT, operations, Rows().distinct_values))) == []


def test_the_commands_cover_every_operation():
    covered = {operation.action for text in COMMANDS for operation in reply(text).operations}
    assert covered == {operation["action"] for operations, _, _ in CASES for operation in operations}


def test_the_forms_in_the_help_work_one_after_another():
    proposal = reply("\n".join(FORMS), Document())
    operations = with_texts(Document(), proposal.operations, Rows().distinct_values)
    assert validate(apply_operations(Document(), operations)) == []
    assert all(form in reply("help").text for form in FORMS)


def test_a_phrase_keeps_its_spelling_as_the_label():
    added = [each.attribute for each in reply("add credit limit, VAT number, phone to Customer").operations]
    assert [(each.name, each.label_in()) for each in added] == [
        ("credit_limit", "Credit limit"),
        ("vat_number", "VAT number"),
        ("phone", "Phone"),
    ]


def test_describe_answers_from_the_document():
    assert "- status: OrderStatus, default new (one of new, paid, shipped)" in reply("describe order").text


@pytest.mark.parametrize(
    "text",
    [
        "I need to track my customers",
        "add x (colour) to Order",
        "add reply to (email) to Order",
        ";",
        'add "x to Order',
    ],
)
def test_anything_else_is_out_of_scope_even_beside_a_good_command(text):
    refusal = reply(text if text == ";" else f"remove entity Order; {text}")
    assert refusal.kind == "out_of_scope"
    assert "DYNMODEL_LLM" in refusal.text
    assert sum(form in refusal.text.splitlines() for form in (f"- {form}" for form in FORMS)) == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("allow A to view Order where total > 1; allow A to view Order", "forbid A to view Order"),
        ("allow A to view Order where total > 1; allow A to view Order where total < 1", "forbid A to view Order"),
        ("allow A to change Order; allow A to view Order where total > 1", "would still view them all"),
        ("allow A to view Order.total where total > 1", "Only the permissions of an entity"),
        ("add x to Ordr", "Did you mean 'Order'?"),
        ("add total to Order", "already an attribute"),
        ("add x (date, time) to Order", "two different values"),
        ("add x (one of a, b, required) to Order", "before `one of`"),
        ("add x (length many) to Order", "'many' will not do for length"),
        ("add x to Order.total", "no list of values"),
        ("set plural of Order.total to x", "has no plural"),
        ("change Customer.email to list", "No published record has a value"),
    ],
)
def test_a_command_that_cannot_be_carried_out_says_why(text, words):
    with pytest.raises(PlannerError) as error:
        reply(text)
    assert words in str(error.value)


def test_an_answer_that_names_no_entity_gets_the_question_again():
    asked = AnsweredQuestion(request="add notes (text)", question="Which?")
    again = reply("the big one", answered_question=asked)
    assert (again.kind, again.request) == ("question", "add notes (text)")
    assert reply("describe Order", answered_question=asked).kind == "answer"


def test_a_list_is_taken_from_the_rows_and_every_row_finds_its_value(shop, chat, service):
    change(add("Customer", "region", "string"))
    regions = ["North", " north", "North", "A+", "A-", "a", "2024", "東京", None]
    for region in regions:
        records("Customer").create(name="Cafe", region=region)
    run, _ = chat.finish("change Customer.region to list")
    publish(service.get_draft_model(**run))
    shown = [each.get_region_display() for each in records("Customer").order_by("id")]
    assert shown == ["North", "North", "North", "A+", "A-", "A", "2024", "東京", None]
    assert values("Customer", "region")[0] == "north"
