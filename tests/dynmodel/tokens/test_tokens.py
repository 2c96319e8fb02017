"""Making, using and ending tokens."""

import os
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.core.management import CommandError
from django.utils import timezone
from knox.auth import TokenAuthentication as KnoxAuthentication
from knox.models import AuthToken
from rest_framework.exceptions import AuthenticationFailed

from dynmodel.http.gate import TokenAuthentication
from dynmodel.storage.state import current_state
from dynmodel.tokens.last_use import _note_use, last_use
from dynmodel.tokens.models import TokenDetails

TOKENS = "/admin/knox/authtoken/"


def test_signing_in_is_one_query_and_notes_the_use_once_a_minute(
    token_for, settings, tmp_path, django_assert_num_queries
):
    settings.DYNMODEL = {"HOME": tmp_path}
    token, digest = token_for("--read-only", "--days", "2").encode(), AuthToken.objects.get().digest
    assert last_use(digest) is None
    with django_assert_num_queries(1):
        TokenAuthentication().authenticate_credentials(token)
    (file,) = (tmp_path / "token-use").iterdir()
    for seconds, is_noted in ((10, False), (100, True)):
        earlier = timezone.now().replace(microsecond=0) - timedelta(seconds=seconds)
        os.utime(file, (earlier.timestamp(), earlier.timestamp()))
        _note_use.cache_clear()
        TokenAuthentication().authenticate_credentials(token)
        assert (last_use(digest) > earlier) == is_noted
    AuthToken.objects.get().user.delete()
    assert (file.exists(), TokenDetails.objects.count()) == (False, 0)


def test_a_token_ends_on_its_day_even_where_knox_prolongs_its_own(token_for, api_with, settings):
    settings.REST_KNOX = {"AUTO_REFRESH": True, "TOKEN_TTL": timedelta(days=30)}
    api = api_with(token_for("--days", "2"))
    api("GET", "me/", expect=200)
    assert (AuthToken.objects.get().expiry - timezone.now()).days == 1
    AuthToken.objects.update(expiry=timezone.now())
    assert "expired" in api.json("GET", "me/", expect=401)["message"]


def test_a_scoped_token_never_counts_as_an_unscoped_one(root, token_for, api_with):
    plain, scoped = token_for("--name", "plain"), token_for("--read-only")
    assert KnoxAuthentication().authenticate_credentials(plain.encode())[0] == root
    with pytest.raises(AuthenticationFailed):
        KnoxAuthentication().authenticate_credentials(scoped.encode())
    TokenDetails.objects.all().delete()
    assert [api_with(each)("GET", "me/").status_code for each in (plain, scoped)] == [200, 401]


def test_the_admin_makes_lists_and_revokes_scoped_tokens(shop, api, api_for, api_with, token_for, make_user):
    for options, cause in (
        (["--entity", "Ordr"], "Did you mean"),
        (["--entity", ""], "No entity"),
        (["--days", "0"], "from 1 to"),
        (["--name", "x" * 101], "100 characters"),
    ):
        with pytest.raises(CommandError, match=cause):
            token_for(*options)
    form = {"username": "root", "name": "<b>Report</b>", "read_only": "on", "days": 3}
    assert "no longer there" in api.client.post(f"{TOKENS}add/", {**form, "entities": "gone"}).text
    assert not AuthToken.objects.exists()

    made = api.client.post(f"{TOKENS}add/", {**form, "entities": current_state().classes["Order"].entity.uid})
    report = api_with(made.context["token"])
    assert report.json("GET", "me/")["entities"] == {"Order": ["view"]}
    token_for("--name", "other")
    listed = api.client.get(TOKENS, {"q": "report", "o": "1"}).text
    assert [each in listed for each in ("&lt;b&gt;Report", "Read Orders", ">other<")] == [True, True, False]
    assert 'class="field-last_used">-<' not in listed
    api.client.post(TOKENS, {"action": "revoke", "_selected_action": AuthToken.objects.get(expiry__isnull=False).pk})
    report("GET", "me/", expect=401)

    clerk = make_user("clerk")
    clerk.user_permissions.add(Permission.objects.get(codename="add_authtoken"))
    assert "Orders" not in api_for(clerk).client.get(f"{TOKENS}add/").text
