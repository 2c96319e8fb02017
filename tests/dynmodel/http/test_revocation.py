from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone
from knox.models import AuthToken

from dynmodel.http.credentials import Credential
from dynmodel.http.revocation import refusals


def token_of(user):
    return Credential.from_headers({"authorization": f"Token {AuthToken.objects.create(user, expiry=None)[1]}"})


def test_one_query_checks_any_number_of_a_superusers_tokens_and_finds_the_expired(root, django_assert_num_queries):
    expired, *others = (token_of(root) for _ in range(20))
    AuthToken.objects.filter(digest=expired.token_digest).update(expiry=timezone.now() - timedelta(seconds=1))
    with django_assert_num_queries(1):
        assert list(refusals([expired, *others])) == [expired]


def test_checking_a_session_leaves_it_alone_while_the_secret_key_is_rotated(root, client, settings):
    client.force_login(root)
    key = client.session.session_key
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "the next key"
    assert refusals([Credential.from_headers({"cookie": f"sessionid={key}"})]) == {}
    assert Session.objects.get().session_key == key


def test_a_cookie_that_no_database_could_hold_is_nobodys(database):
    assert Credential.from_headers({"cookie": r'sessionid="abcdefgh\000"'}).user() is None
