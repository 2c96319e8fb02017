"""Versions, retired data, tokens and the index page."""

import pytest
from django.contrib.auth.models import Permission
from django.test import Client
from knox.models import AuthToken

from dynmodel.http.credentials import Credential
from dynmodel.storage.models import Version
from tests.support.forms import Form
from tests.support.model import publish_yaml
from tests.support.shop import SHOP

VERSIONS, TOKENS = "/admin/dynmodel/version/", "/admin/knox/authtoken/"
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def first(shop, api):
    """Version 1, after a second one has added an attribute and that has got a value."""
    publish_yaml(
        SHOP.replace("  - name: Order\n", f"      - {{name: note, type: text, label: '{MARKUP}'}}\n  - name: Order\n")
    )
    api("POST", "data/Customer/", {"name": "Cafe", "note": MARKUP}, 201)
    return Version.objects.get(number=1)


def test_any_two_versions_can_be_compared(first, api):
    chosen = {"action": "compare", "_selected_action": list(Version.objects.values_list("id", flat=True))}
    forwards = api.client.post(VERSIONS, chosen, follow=True).text
    assert ("Add attribute Customer.note" in forwards, "<ins>" in forwards, MARKUP in forwards) == (True, True, False)
    assert "Remove entity Order" in api.client.get(f"{VERSIONS}compare/?from=2&to=0").text
    assert "Add entity Order" in api.client.get(f"{VERSIONS}{first.id}/change/").text
    assert [api.client.get(f"{VERSIONS}compare/?to={each}").status_code for each in ("3", "x", "-1")] == [404] * 3


def test_a_restore_and_a_purge_each_need_their_confirmation(first, api):
    restore, retired = f"{VERSIONS}{first.id}/restore/", "/admin/dynmodel/retired/"
    review = api.client.get(restore)
    form = {"baseline": review.context["baseline"], "confirm": [each.id for each in review.context["review"].findings]}
    assert MARKUP not in review.text
    assert "must be confirmed" in api.client.post(restore, {**form, "confirm": []}).text
    assert "Someone has published" in api.client.post(restore, {**form, "baseline": first.id}).text
    assert "Restores version 1" in api.client.post(restore, form, follow=True).text
    assert Version.objects.first().author_name == "root"

    [item] = api.client.get(retired).context["items"]
    assert "deleted for good" in api.client.post(retired, {"item": item.id}).text
    assert api.json("GET", "model/retired/")["count"] == 1
    assert "Nothing is retired" in api.client.post(retired, {"item": item.id, "understood": "on"}, follow=True).text


def test_those_pages_and_the_invitation_are_for_whoever_manages_the_model(first, api, api_for, make_user):
    staff = api_for(make_user("staff")).client
    for path in (f"{VERSIONS}{first.id}/restore/", "/admin/dynmodel/retired/", f"{VERSIONS}compare/", f"{TOKENS}add/"):
        assert (staff.get(path).status_code, staff.post(path).status_code) == (403, 403)
    assert ["Open the builder" in each.get("/admin/").text for each in (api.client, staff)] == [True, False]


def test_a_token_is_shown_once_and_only_a_superuser_can_make_one_for_another(api, api_for, make_user):
    manager = api_for(make_user("manager", manager=True)).client
    own = manager.post(f"{TOKENS}add/", {"username": "root"}).context["token"]
    assert "no active user" in api.client.post(f"{TOKENS}add/", {"username": "nobody"}).text
    for _reload in range(2):
        api.client.post(f"{TOKENS}add/", {"username": "root", "days": 7, "nonce": "once"})
    assert set(AuthToken.objects.values_list("user__username", "expiry__day")) >= {("manager", None)}
    assert own not in api.client.get(TOKENS).text

    def status():
        return Client().get("/api/v1/model/", headers={"Authorization": f"Token {own}"}).status_code

    assert status() == 200
    manager.post(TOKENS, {"action": "revoke", "_selected_action": list(AuthToken.objects.values_list("pk", flat=True))})
    assert (status(), AuthToken.objects.get().user.username) == (401, "root")


@pytest.mark.parametrize("header", ["{}", "Token {}", "bearer {}"])
def test_a_token_counts_however_it_is_pasted_and_the_cookie_does_not_stand_in(api, make_user, header):
    row, token = AuthToken.objects.create(make_user("clerk"), expiry=None)
    headers = {"Authorization": header.format(token)}
    assert Credential.from_headers({"authorization": header.format(token)}).user() == row.user
    assert api.client.get("/api/v1/model/", headers=headers).status_code == 403
    row.delete()
    assert api.client.get("/api/v1/model/", headers=headers).status_code == 401
    assert api.client.get("/api/v1/model/", headers={"Authorization": "Basic cHJveHk6cHJveHk="}).status_code == 200


def test_the_admin_links_to_swagger_ui_beside_the_tokens(api, api_for, make_user):
    link, clerk = 'href="/api/v1/docs/"', make_user("clerk")
    clerk.user_permissions.add(Permission.objects.get(codename="add_authtoken"))
    assert [link in each.get("/admin/").text for each in (api.client, api_for(clerk).client)] == [True, True]


def test_whoever_may_delete_a_user_may_do_so_with_their_tokens(api, api_for, make_user):
    office = make_user("office")
    office.user_permissions.add(Permission.objects.get(codename="delete_user"))
    kept = AuthToken.objects.create(make_user("kept"))[0]
    api_for(office).client.post(f"{TOKENS}{kept.pk}/delete/", {"post": "yes"})
    for client in (api.client, api_for(office).client):
        row = AuthToken.objects.create(make_user("leaver"))[0]
        form = Form(client, f"auth/user/{row.user.pk}/delete/")
        assert f">{row.token_key[:8]}…<" in form.text
        assert form.send().saved
        assert AuthToken.objects.get() == kept
