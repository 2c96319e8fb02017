import gc
import weakref

import pytest
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dynmodel.admin.values.columns import ValueColumn
from dynmodel.storage.state import current_state
from tests.support.model import add, change, records, rename, update, values


@pytest.fixture
def browser(shop, root, client):
    client.force_login(root)
    return client


def page(client, path):
    response = client.get(f"/admin/{path}")
    assert response.status_code == 200
    return response.text


def test_screens_come_and_go_with_each_publish_and_the_original_site_is_untouched(browser):
    assert 'href="/admin/dyn/customer/"' in page(browser, "")
    assert 'href="/admin/builder/"' in page(browser, "")
    browser.post("/admin/dyn/customer/add/", {"name": "Cafe"})
    change({"action": "rename_entity", "entity": "Customer", "new_name": "Client"})
    assert browser.get("/admin/dyn/customer/").status_code == 404
    assert "Cafe" in page(browser, "dyn/client/")
    assert "Added." in page(browser, "dyn/client/1/history/")
    assert "Clients" in page(browser, "dyn/")
    assert "Clients" in page(browser, "auth/user/")
    assert not [model for model in admin.site._registry if model._meta.app_label == "dyn"]


def test_a_form_applies_the_same_rules_as_the_api(browser):
    change(add("Order", "note", "text"), add("Order", "site", "url"), add("Order", "data", "json"))
    assert "Must be at least 0." in browser.post("/admin/dyn/order/add/", {"total": "-1"}).text
    assert "U+0000" in browser.post("/admin/dyn/order/add/", {"data": '["\\u0000"]'}).text
    assert browser.post("/admin/dyn/order/add/", {"status": "shipped", "note": "", "data": "[]"}).status_code == 302
    assert list(records("Order").values_list("status", "note", "site", "data")) == [("shipped", None, None, [])]
    assert "On its way" in page(browser, "dyn/order/?status__exact=shipped")
    assert browser.get("/admin/dyn/order/?status__exact=nonsense").status_code == 400


def test_markup_in_labels_and_records_stays_text(browser):
    markup = "<script>alert(1)</script>"
    change(
        {"action": "update_entity", "entity": "Customer", "label": markup, "plural": markup},
        update("Customer", "name", label=markup, description=markup),
    )
    records("Order").create(customer=records("Customer").create(name=markup))
    screens = ["", "dyn/customer/", "dyn/customer/1/change/", "dyn/customer/1/delete/", "dyn/order/1/change/"]
    for path in [*screens, f"dynmodel/version/{current_state().version_id}/change/"]:
        text = page(browser, path)
        assert markup not in text, path
        assert "&lt;script&gt;" in text, path


def test_a_list_makes_the_same_queries_for_any_number_of_records(browser):
    counts = []
    for _ in range(2):
        for _ in range(5):
            records("Order").create(customer=records("Customer").create(name="Cafe"))
        with CaptureQueriesContext(connection) as queries:
            page(browser, "dyn/order/")
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_staff_see_only_the_entities_and_records_that_their_groups_may(shop, client, make_user):
    records("Order").create(customer=records("Customer").create(name="Hidden Cafe"))
    change({"action": "set_permissions", "entity": "Order", "permissions": {"change": ["Sales"]}})
    client.force_login(make_user("seller", groups=["Sales"]))
    index = page(client, "")
    assert ("Orders" in index, "Customers" in index, "Builder" in index) == (True, False, False)
    assert "Hidden Cafe" not in page(client, "dyn/order/1/change/")
    for path in ("dyn/customer/", "dyn/order/add/", "autocomplete/?app_label=dyn&model_name=order&field_name=customer"):
        assert client.get(f"/admin/{path}").status_code == 403


def test_a_protected_record_is_not_deleted(browser):
    records("Order").create(customer=records("Customer").create(name="Cafe"))
    assert "protected related objects" in browser.post("/admin/dyn/customer/1/delete/", {"post": "yes"}).text
    assert records("Customer").count() == 1


def test_a_form_from_before_a_publish_is_shown_again_with_its_input(browser):
    records("Customer").create(name="Cafe")
    typed = {"_model_version": current_state().version_id, "name": "Cafe", "email": "typed@example.com"}
    change(
        rename("Customer", "email", "contact"),
        add("Customer", "seen", "datetime", default="2031-01-30T14:30:00Z"),
        add("Customer", "tags", "json", default=["a"]),
    )
    response = browser.post("/admin/dyn/customer/1/change/", typed)
    assert "The model changed while this form was open" in response.text
    for shown in ('name="contact" value="typed@example.com"', 'value="2031-01-30"', "[&quot;a&quot;]"):
        assert shown in response.text
    assert values("Customer", "contact") == [None]


@pytest.mark.slow
def test_the_classes_of_an_old_version_are_freed(browser):
    page(browser, "dyn/order/add/")
    old = weakref.ref(records("Order").model)
    change(add("Order", "due", "date"))
    page(browser, "dyn/order/add/")
    browser.cookies.clear()
    gc.collect()
    assert old() is None


def test_saving_a_form_does_not_alter_what_it_cannot_show(browser):
    change(add("Customer", "opens", "time"), add("Customer", "tags", "json", default=["a"]))
    records("Customer").create(name="two\nlines", opens="09:00:00.250000")
    assert '<textarea name="name"' in page(browser, "dyn/customer/1/change/")
    typed = {"name": "Cafe", "opens": "09:00:00", "tags": "null"}
    assert browser.post("/admin/dyn/customer/1/change/", typed).status_code == 302
    saved = records("Customer").get()
    assert (saved.name, saved.opens.microsecond, saved.tags) == ("Cafe", 250_000, None)


def test_input_that_no_form_of_ours_would_send_is_refused(browser):
    change(add("Order", "data", "json"), add("Order", "due", "date"), add("Order", "rush", "boolean"))
    for name, texts in {"data": ['"\\ud800"', "[" * 3000, "NaN", "9" * 5000], "customer": ["NaN", "9" * 26]}.items():
        for text in texts:
            assert list(browser.post("/admin/dyn/order/add/", {name: text}).context["adminform"].errors) == [name]
    for key in ("x", "9" * 19):
        assert (
            browser.post("/admin/dyn/order/", {"action": "delete_selected", "_selected_action": key}).status_code == 400
        )
    for query in ("id__range=1", "due__year=0", "data__contains=1", "rush__exact=x", "status__exact=x"):
        assert browser.get(f"/admin/dyn/order/?{query}").status_code == 400
    assert browser.get("/admin/dynmodel/version/?author_name__regex=(").url.endswith("?e=1")
    assert browser.post("/admin/dyn/order/add/", {"_entity": "removed"}).status_code == 404
    assert records("Order").count() == 0


def test_a_cascade_follows_a_chain_of_any_length(browser, api):
    change(add("Order", "previous", "reference", to="Order", on_delete="cascade"))
    orders = records("Order")
    orders.bulk_create([orders.model(id=key, previous_id=key - 1 or None) for key in range(1, 1001)])
    api("DELETE", "data/Order/2/", expect=204)
    assert orders.count() == 1


def test_a_column_does_not_spell_out_the_model_when_the_admin_prints_it(shop):
    order = current_state().entity_class("Order")
    assert repr(ValueColumn(order, order.fields["total"])) == (
        "ValueColumn(entity_class=<EntityClass Order>, field=<AttributeField Order.total>, is_name=False, cut=True)"
    )
