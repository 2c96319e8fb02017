import pytest

from dynmodel.schema import Attribute, Entity
from dynmodel.schema.names import header_label
from dynmodel.schema.record_naming import record_naming


def entity(name, attributes, **keys):
    """Each attribute is `name` or `name:type`, with a `!` after it if it is unique."""
    parts = [(*f"{each.rstrip('!')}:string".split(":")[:2], each.endswith("!")) for each in attributes.split()]
    return Entity(
        name=name,
        attributes=[
            Attribute(name=n, type=t, unique=unique, to="Other" if t == "reference" else None) for n, t, unique in parts
        ],
        **keys,
    )


@pytest.mark.parametrize(
    ("name", "attributes", "expected"),
    [
        ("Employee", "employee_id:integer! last_name first_name title", "first_name last_name"),
        ("Person", "GivenName Surname", "GivenName Surname"),
        ("Person", "surname name", "name surname"),
        ("Person", "first_name last_name name", "name"),
        ("Album", "album_id:integer! genre title", "title"),
        ("Products", "sku product_name", "product_name"),
        ("Customers", "customer_id! company_name contact_name", "company_name"),
        ("Invoice", "customer_name number:integer", "number"),
        ("Invoice", "invoice_id:integer! date:date billing_address", "invoice_id"),
        ("Invoice", "billing_address total:decimal", ""),
        ("Order", "placed:date ship_name", ""),
        ("Note", "customer:reference text", "text"),
        ("Address", "city address", "address"),
        ("Kunde", "source_id:integer! bezeichnung ort", "bezeichnung"),
        ("Account", "joined:date email:email!", "email"),
    ],
)
def test_a_record_is_named_as_a_person_would(name, attributes, expected):
    assert " ".join(each.name for each in record_naming(entity(name, attributes)).attributes) == expected


def test_display_wins_and_its_default_does_not_follow_the_name():
    attributes = "last_name first_name title"
    assert [each.name for each in record_naming(entity("E", attributes, display="title")).attributes] == ["title"]
    assert entity("E", attributes).display_attribute.name == "title"


def test_headers_and_names_read_as_words():
    changed = {
        "shipped_date": "Shipped date",
        "SHIPPED_DATE": "Shipped date",
        "unitPrice": "Unit price",
        "InvoiceId": "Invoice ID",
        "VATRate": "VAT rate",
        "größe_cm": "Größe cm",
    }
    assert {header: header_label(header) for header in changed} == changed
    typed = ["Unit Price", "order_no (old)", "E-mail", "kWh", "SKU", "URLs", "total", "Имя", "_", ""]
    assert list(map(header_label, typed)) == typed
    assert header_label("SupportRepId", is_link=True) == "Support rep"
    assert Attribute(name="SupportRepId", type="reference", to="Employee").label_in() == "Support rep"
