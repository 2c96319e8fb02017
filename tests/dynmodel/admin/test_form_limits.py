import pytest

from dynmodel.http.limits import MAX_BODY_BYTES, MAX_FORM_FIELDS
from tests.support.forms import Form
from tests.support.model import publish_yaml


@pytest.fixture
def form(api):
    publish_yaml("entities: [{name: Thing, attributes: [{name: facts, type: json}]}]")
    return Form(api.client, "dyn/thing/add/")


def test_a_form_refuses_json_that_is_nested_too_deep(form):
    for depth in (40, 900, 100_000):
        assert "32 levels" in form.send(facts="[" * depth + "]" * depth).text
    assert form.send(facts="[[1]]").saved


def test_a_form_is_limited_in_bytes_and_in_fields(form):
    for content in ("facts=" + "1" * MAX_BODY_BYTES, "a=1&" * (MAX_FORM_FIELDS + 1)):
        sent = form.client.post(f"/admin/{form.path}", content, content_type="application/x-www-form-urlencoded")
        assert sent.status_code == 400
