from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.db.models import F

from dynmodel.http.limits import LOCKOUT_MINUTES, MAX_SIGN_IN_FAILURES
from dynmodel.project.sign_in import client_address


@pytest.mark.parametrize(
    ("config", "forwarded_for", "address"),
    [
        ({}, "192.0.2.1", "127.0.0.1"),
        ({"HTTPS": True}, "198.51.100.7, 192.0.2.1", "192.0.2.1"),
        ({"HTTPS": True, "PROXY_COUNT": 2}, "198.51.100.7, 192.0.2.1, 203.0.113.1", "192.0.2.1"),
        ({"PROXY_COUNT": 2}, "192.0.2.1:5000", "192.0.2.1"),
        ({"PROXY_COUNT": 1}, "[2001:db8::1:2:3:4]:5000", "2001:db8::"),
        ({"PROXY_COUNT": 1}, "::ffff:192.0.2.1", "192.0.2.1"),
        ({"PROXY_COUNT": 1}, "unknown", "127.0.0.1"),
    ],
)
def test_the_client_address_is_the_one_that_our_own_proxies_saw(rf, settings, config, forwarded_for, address):
    settings.DYNMODEL = config
    assert client_address(rf.get("/", headers={"X-Forwarded-For": forwarded_for})) == address


def test_a_lock_out_spares_other_users_and_ends_though_the_guessing_goes_on(make_user, client):
    def attempt(username, password):
        return client.post("/admin/login/", {"username": username, "password": password}).status_code

    def let_pass(minutes):
        AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))

    make_user("ada", password="right")
    assert [attempt("ada", "wrong") for _ in range(MAX_SIGN_IN_FAILURES)][-2:] == [200, 429]
    assert attempt("x" * 1000, "wrong") == 200
    let_pass(LOCKOUT_MINUTES - 1)
    assert [attempt("ada", "wrong"), attempt("ada", "right")] == [429, 429]
    let_pass(1)
    assert attempt("ada", "right") == 302


def test_code_can_authenticate_with_no_request(make_user, client):
    make_user("ada", password="right")
    assert client.login(username="ada", password="right")
