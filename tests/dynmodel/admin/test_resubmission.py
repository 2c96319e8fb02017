"""A form that is sent twice acts once."""

import os

from django.contrib.auth.models import Group
from django.test import Client
from knox.models import AuthToken

from dynmodel.admin import receipts, resubmission
from dynmodel.admin.entities import EntityAdmin
from dynmodel.conf import get_settings
from dynmodel.storage.models import Version
from tests.dynmodel.transfer.files import upload
from tests.support.forms import Form, double_click
from tests.support.model import publish_yaml, records, values
from tests.support.shop import SHOP

ADD, TOKEN = "dyn/customer/add/", "knox/authtoken/add/"


def test_a_double_click_adds_one_record_and_reports_it(shop, api):
    for page in double_click(Form(api.client, ADD), name="<Cafe>"):
        assert '">&lt;Cafe&gt;</a>” was added successfully' in page.text
    assert values("Customer", "name") == ["<Cafe>"]


def test_only_the_same_form_with_the_same_input_is_a_repeat(shop, api):
    form = Form(api.client, ADD)
    form.send(name="Cafe", _save="")
    form.send(name="")
    form.send(name="Cafe", _addanother="")
    page = api.client.get("/admin/").text
    assert (page.count("added successfully"), "carried out only once" in page) == (1, True)
    form.send(name="Bar")
    Form(api.client, ADD).send(name="Bar")
    for _script in range(2):
        form.send(name="Inn", csrfmiddlewaretoken=api.client.cookies["csrftoken"].value)
    assert values("Customer", "name") == ["Cafe", "Bar", "Bar", "Inn", "Inn"]


def test_a_refused_form_can_be_sent_again(shop, api):
    other = records("Customer").create(name="Other", email="a@example.com")
    form = Form(api.client, ADD)
    assert not form.send(name="Cafe", email="a@example.com").saved
    other.delete()
    assert form.send(name="Cafe", email="a@example.com").saved
    assert values("Customer", "name") == ["Cafe"]


def test_a_popup_a_deletion_and_djangos_own_forms_act_once(shop, api):
    for page in double_click(Form(api.client, f"{ADD}?_popup=1"), name="Cafe"):
        assert "popup_response.js" in page.text
    for page in double_click(Form(api.client, f"dyn/customer/{records('Customer').get().pk}/delete/")):
        assert "deleted successfully" in page.text
    for page in double_click(Form(api.client, "auth/group/add/"), name="Sales"):
        assert "added successfully" in page.text
    assert (records("Customer").count(), Group.objects.count()) == (0, 1)


def test_both_clicks_show_the_one_token_which_is_stored_nowhere(api, monkeypatch):
    form = Form(api.client, TOKEN)
    [token] = {page.text.split('size="70" value="')[1][:64] for page in double_click(form)}
    assert Client().get("/api/v1/model/", headers={"Authorization": f"Token {token}"}).status_code == 200
    assert not any(token.encode() in file.read_bytes() for file in get_settings().home.glob("forms/*"))
    monkeypatch.setattr(resubmission, "RECENT_SECONDS", 0)
    assert (form.send().saved, AuthToken.objects.count()) == (True, 1)


def test_an_import_is_uploaded_and_loaded_once(shop, api):
    form = Form(api.client, "dyn/customer/import/")
    [address] = {form.send(file=upload("a.csv", "name\nCafe\n")).response.url for _click in range(2)}
    other = form.send(file=upload("a.csv", "name\nBars\n")).response.url
    assert other != address
    double_click(Form(api.client, other.removeprefix("/admin/")), discard="")
    for page in double_click(Form(api.client, address.removeprefix("/admin/")), load=""):
        assert "1 added" in page.text
    assert values("Customer", "name") == ["Cafe"]


def test_a_restore_and_a_purge_happen_once(shop, api):
    publish_yaml(f"{SHOP}      - {{name: note, type: text}}\n")
    for page in double_click(Form(api.client, f"dynmodel/version/{Version.objects.get(number=1).id}/restore/")):
        assert "Version 1 is restored" in page.text
    assert Version.objects.count() == 3
    [item] = api.json("GET", "model/retired/")["results"]
    for page in double_click(Form(api.client, "dynmodel/retired/").send(item=item["id"]), understood="on"):
        assert "1 item was purged" in page.text


def test_after_a_fault_the_user_is_asked_to_check_before_the_form_acts(shop, api, monkeypatch):
    form = Form(api.client, ADD)
    with monkeypatch.context() as patch:
        patch.setattr(EntityAdmin, "response_add", lambda *args: 1 / 0)
        api.client.raise_request_exception = False
        assert api.client.post(f"/admin/{ADD}", {**form.inputs, "name": "Cafe"}).status_code == 500
    assert "whether it took effect" in api.client.post(f"/admin/{ADD}", {**form.inputs, "name": "Cafe"}).text
    assert (form.send(name="Cafe").saved, values("Customer", "name")) == (True, ["Cafe"])


def test_a_repeat_gives_up_waiting_in_the_end(shop, api, root, monkeypatch):
    monkeypatch.setattr(receipts, "WAIT_SECONDS", 0)
    form = Form(api.client, ADD)
    with receipts.ReceiptFile(f"{root.pk}:{form.inputs['csrfmiddlewaretoken'][0]}").locked():
        response = api.client.post(f"/admin/{ADD}", {**form.inputs, "name": "Cafe"})
    assert (response.status_code, "still being carried out" in response.text) == (503, True)


def test_old_receipts_are_removed(shop, api):
    Form(api.client, ADD).send(name="Cafe")
    old = list(get_settings().home.glob("forms/*"))
    for file in old:
        os.utime(file, (0, 0))
    Form(api.client, ADD).send(name="Bar")
    assert [file.name for file in old if file.exists()] == ["swept"]
