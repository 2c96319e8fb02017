"""A front end on another origin, with tokens from the admin's screen, against a real server."""

import json
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dynmodel.http.limits import MAX_BODY_BYTES
from tests.support.server import read_events
from tests.support.shop import SHOP

pytestmark = pytest.mark.production

FETCH = """async ([url, options]) => {
    const answer = await fetch(url, options).catch(() => null);
    return answer && {status: answer.status, ...Object.fromEntries(answer.headers)};
}"""


@contextmanager
def front_end(folder):
    (folder / "index.html").write_text("<!doctype html><title>Front end</title>")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def origins(tmp_path_factory):
    with ExitStack() as stack:
        yield [stack.enter_context(front_end(tmp_path_factory.mktemp("front"))) for _ in range(2)]


def new_token(browser, server, name, *ticked):
    browser.page.goto(f"{server.url}/admin/knox/authtoken/add/")
    browser.fill(Name=name, **dict.fromkeys(ticked, True)).press("Create the token")
    return browser["#token"].input_value()


def test_a_listed_origin_works_with_a_token_and_never_with_the_cookie(sign_in, installation, origins):
    listed, unlisted = origins
    server = installation.serve(DYNMODEL_CORS_ORIGINS=listed)
    installation.client(server).call("POST", "model/publish/", {"candidate_yaml": SHOP}, expect=201)
    browser = sign_in(server)
    token, page = new_token(browser, server, "Front end", "Customers"), browser.page.context.new_page()

    def fetch(method, path, body=None, **headers):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", **headers}
        options = {"method": method, "headers": headers, "body": body and json.dumps(body)}
        return page.evaluate(FETCH, [f"{server.url}/api/v1/{path}", options])

    page.goto(listed)
    made = fetch("POST", "data/Customer/", {"name": "Ada"}, **{"Idempotency-Key": "first"})
    assert (made["status"], "change-set" in made) == (201, True)
    changes = [fetch("PATCH", "data/Customer/1/", {"name": name}, **{"If-Match": made["etag"]}) for name in "AB"]
    assert [each["status"] for each in changes] == [200, 412]
    assert "Customer.csv" in fetch("GET", "data/Customer/export/", **{"Last-Event-ID": "1"})["content-disposition"]
    refused = [fetch("GET", "data/Order/"), fetch("GET", "nothing/"), fetch("GET", "me/", Authorization="Bearer x")]
    refused.append(fetch("POST", "data/Customer/", {"name": "x" * MAX_BODY_BYTES}))
    assert [each["status"] for each in refused] == [403, 404, 401, 413]
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Accept": "application/json"}
    listing = {
        "method": "POST",
        "headers": {**headers, "Mcp-Protocol-Version": "2025-06-18"},
        "body": json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    }
    assert page.evaluate(FETCH, [f"{server.url}/mcp", listing])["status"] == 200
    for path in ("api/v1/me/", "admin/"):
        assert page.evaluate(FETCH, [f"{server.url}/{path}", {"credentials": "include"}]) is None
    page.goto(unlisted)
    assert fetch("GET", "me/") is None


def test_a_scope_binds_a_socket_and_revoking_ends_it(sign_in, installation):
    server = installation.serve()
    client, browser = installation.client(server), sign_in(server)
    client.call("POST", "model/publish/", {"candidate_yaml": SHOP}, expect=201)
    run = client.submit("add due date (date) to Order")
    for_orders, reader = (
        installation.client(server, new_token(browser, server, name, ticked))
        for name, ticked in (("Shop", "Orders"), ("Report", "Read-only"))
    )
    with for_orders.socket(run) as socket:
        assert json.loads(socket.recv(60))["code"] == "PERMISSION_DENIED"
    with reader.socket(run) as socket:
        read_events(socket, until="PlanProposed")
        browser.page.goto(f"{server.url}/admin/knox/authtoken/?q=Report")
        browser["input.action-select"].check()
        browser["select[name=action]"].select_option("revoke")
        browser["button[name=index]"].click()
        assert json.loads(socket.recv(60))["code"] == "NOT_AUTHENTICATED"
