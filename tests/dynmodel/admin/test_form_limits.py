import pytest

from dynmodel.http.limits import MAX_BODY_BYTES, MAX_FORM_FIELDS
from tests.dynmodel.transfer.files import upload
from tests.support.forms import Form
from tests.support.model import publish_yaml


@pytest.fixture
def form(api):
    publish_yaml("entities: [{name: Thing, attributes: [{name: facts, type: json}, {name: size, type: integer}]}]")
    return Form(api.client, "dyn/thing/add/")


def test_a_form_refuses_json_that_is_nested_too_deep(form):
    for depth in (40, 900, 100_000):
        assert "32 levels" in form.send(facts="[" * depth + "]" * depth).text
    assert form.send(facts="[[1]]").saved


@pytest.mark.parametrize("path", ["dyn/thing/add/", "knox/authtoken/add/", "login/"])
def test_a_form_that_is_too_large_is_told_its_limit(form, path):
    for content, limit in (
        ("a=" + "1" * MAX_BODY_BYTES, "12,000,000 bytes"),
        ("a=1&" * MAX_FORM_FIELDS + "a=1", "20,000 fields"),
    ):
        sent = form.client.post(f"/admin/{path}", content, content_type="application/x-www-form-urlencoded")
        assert (sent.status_code, limit in sent.text) == (400, True)
    assert "100 files" in form.client.post(f"/admin/{path}", {"a": [upload("a", "a") for _ in range(101)]}).text


def test_the_api_names_the_limit_on_fields(form):
    sent = form.client.post("/api/v1/data/Thing/", {"size": ["1"] * (MAX_FORM_FIELDS + 1)})
    assert (sent.status_code, "20,000 fields" in sent.json()["message"]) == (413, True)


def test_a_number_that_is_too_long_is_told_its_limit(form, api):
    digits = "9" * 5000
    assert "64 bits" in form.send(size=digits).text
    assert "4,300 digits" in form.send(facts=f"[{digits}]").text
    for response in (
        api("POST", "data/Thing/", f'{{"size": {digits}}}'),
        api("POST", "data/Thing/", f'{{"size": {digits[:500]}}}'),
        api("POST", "data/Thing/", {"size": digits}),
        api.client.post("/api/v1/data/Thing/", {"size": digits}),
        api("GET", f"data/Thing/?size__gt={digits}"),
        api("GET", f"data/Thing/?page={digits}"),
    ):
        assert (response.status_code, "64 bits" in response.text, "sys." in response.text) == (400, True, False)
