"""The customers and orders that most tests use, as a document, as commands and as a language model's plans."""

from tests.support.language_model import plan

SHOP = """\
enumerations:
  - name: OrderStatus
    values: [new, paid, {name: shipped, label: {en: On its way, de: Versandt}}]
entities:
  - name: Customer
    attributes:
      - {name: name, type: string, length: 40, required: true}
      - {name: email, type: email, unique: true}
  - name: Order
    attributes:
      - {name: customer, type: reference, to: Customer, reverse: orders}
      - {name: total, type: decimal, min: 0}
      - {name: status, type: enum, enumeration: OrderStatus, default: new}
"""

FIRST_COMMANDS = """\
create entity Customer with name (required), email (email, unique), credit limit (decimal)
create entity Order with total (decimal), status (one of new, paid, shipped)
link Order to Customer"""
SECOND_COMMANDS = "add due date (date) to Order; rename Customer.email to contact email"

FIRST_WORDS = "We need to keep track of our customers, their credit limits and their orders."
SECOND_WORDS = "Orders need a due date, and the customer's email should be called contact email."

FIRST_PLAN = plan(
    {"action": "create_enumeration", "enumeration": "OrderStatus", "values": [{"name": "new"}, {"name": "paid"}]},
    {
        "action": "create_entity",
        "entity": "Customer",
        "attributes": [
            {"name": "name", "type": "string", "required": True},
            {"name": "email", "type": "email", "unique": True},
            {"name": "credit_limit", "type": "decimal"},
        ],
    },
    {
        "action": "create_entity",
        "entity": "Order",
        "attributes": [
            {"name": "total", "type": "decimal"},
            {"name": "status", "type": "enum", "enumeration": "OrderStatus"},
            {"name": "customer", "type": "reference", "to": "Customer"},
        ],
    },
    title="Customers and orders",
)
SECOND_PLAN = plan(
    {"action": "add_attribute", "entity": "Order", "attribute": {"name": "due_date", "type": "date"}},
    {"action": "rename_attribute", "entity": "Customer", "attribute": "email", "new_name": "contact_email"},
)
