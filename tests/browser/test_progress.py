import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pytest
from playwright.sync_api import expect

from dynmodel.storage.locks import LOCK_KEY
from tests.support.server import eventually

WAITING = "Waiting for other work on the tables to end…"
# Playwright cannot look into a page whose form is being answered, but it still hears its console.
SAY_STATUS_AND_SUBMIT = """form => {
    const status = document.getElementById("jobs");
    new MutationObserver(() => console.log(status.querySelector("[role=status]")?.textContent))
        .observe(status, { childList: true, subtree: true });
    setTimeout(() => form.requestSubmit());
}"""


@contextmanager
def a_long_write(installation):
    if installation.database:
        with psycopg.connect(installation.env["DATABASE_URL"]) as database:
            database.execute("SELECT pg_advisory_xact_lock_shared(%s)", [LOCK_KEY])
            yield
    else:
        with closing(sqlite3.connect(installation.folder / ".dynmodel" / "db.sqlite3", timeout=60)) as database:
            database.execute("BEGIN IMMEDIATE")
            yield


@pytest.mark.production
def test_a_slow_publish_is_cancelled_outlives_its_page_and_shows_in_another_browser(sign_in, installation):
    server = installation.serve()
    client = installation.client(server)
    first = client.call("POST", "model/publish/", {"candidate_yaml": "entities: [{name: Part}]"}, expect=201)

    def jobs():
        return client.call("GET", "jobs/")["results"]

    builder = sign_in(server)
    page = builder.page
    builder.type_yaml("entities: [{name: Part, attributes: [{name: size, type: string}]}]")
    builder.view("Review")
    builder.shows("#changes", "Part.size")
    expect(builder["#publish"]).to_be_enabled()
    with a_long_write(installation):
        builder.press("Publish")
        builder.shows("#jobs", WAITING)
        builder["#jobs .cancel"].click()
        eventually(lambda: any(job["is_cancelling"] or job["status"] == "CANCELLED" for job in jobs()))
    builder.shows("#problem", "The publish was cancelled, and nothing was changed.")
    assert client.call("GET", "model/")["version_id"] == first["version_id"]
    builder.forgive("409")

    other = sign_in(server)
    with a_long_write(installation):
        builder.press("Publish")
        builder.shows("#jobs", WAITING)
        page.reload()
        other.page.goto(f"{server.url}/admin/dynmodel/version/")
        for each in (builder, other):
            each.shows("#jobs", "Publish, started by admin")
    expect(builder["#receipt"]).to_be_visible()
    other.shows("#result_list", "Version 2")
    other.shows("#jobs", "It has finished.")

    page.goto(f"{server.url}/admin/dynmodel/version/{first['version_id']}/restore/")
    with a_long_write(installation), page.expect_console_message(lambda message: message.text == WAITING):
        builder["#restore"].evaluate(SAY_STATUS_AND_SUBMIT)
    builder.shows(".messagelist", "Version 1 is restored.")
