import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from dynmodel.publishing import list_retired, purge
from dynmodel.records.changelog.pruning import prune_history
from dynmodel.storage.files import uploads_folder
from tests.support.change_log import let_pass
from tests.support.forms import Form
from tests.support.model import change, go_back, publish_yaml, remove, update, values

PAPERS = """
entities:
  - name: Paper
    attributes:
      - {name: pages, type: integer}
      - {name: notes, type: json}
      - {name: cites, type: many, to: Paper}
      - {name: scan, type: file}
    permissions: {view: [Readers]}
"""
PAGE = b"<script>alert(1)</script>"


@pytest.fixture
def upload(api):
    publish_yaml(PAPERS)

    def send(name="page.html", content=PAGE, method="POST", path="", **fields):
        body = encode_multipart(BOUNDARY, {"scan": SimpleUploadedFile(name, content, "text/html"), **fields})
        return api.client.generic(method, f"/api/v1/data/Paper/{path}", body, MULTIPART_CONTENT)

    return send


def download(client, url):
    response = client.get(url)
    return response.getvalue() if response.status_code == 200 else response.status_code


def stored_files():
    return sorted(each.name for each in uploads_folder().glob("*/*"))


def test_a_file_is_served_only_as_a_download_and_only_to_those_who_may_view_it(upload, api, api_for, make_user):
    url = upload().json()["scan"]
    reader = api_for(make_user("reader", groups=["Readers"])).client
    response = reader.get(url)
    assert (url, response.getvalue()) == ("/api/v1/data/Paper/1/scan/page.html", PAGE)
    assert (response["Content-Type"], response["Content-Disposition"]) == (
        "application/octet-stream",
        'attachment; filename="page.html"',
    )
    assert [download(each.client, url) for each in (api_for(), api_for(make_user("other")))] == [401, 403]
    assert [download(reader, url.replace(*pair)) for pair in (("page", "x"), ("scan", "pages"), ("/1/", "/2/"))] == [
        404
    ] * 3
    change(update("Paper", "scan", permissions={"view": []}))
    assert download(reader, url) == 403


@pytest.mark.parametrize("name", ["../../secret_key", 'Größe 100% "a";?#.pdf', "..x", "東" * 200 + ".txt"])
def test_any_file_name_stays_a_name(upload, api, name):
    assert download(api.client, upload(name).json()["scan"]) == PAGE
    assert len(stored_files()) == 1


def test_a_form_carries_the_other_values_and_json_can_only_keep_or_clear_a_file(upload, api):
    upload()
    record = upload(content=b"", pages="3", notes='{"a": 1}', cites=["1"]).json()
    assert (record["pages"], record["notes"], record["cites"]) == (3, {"a": 1}, [1])
    assert api.json("PUT", "data/Paper/2/", record) == record
    assert list(api.json("PATCH", "data/Paper/2/", {"scan": values("Paper", "scan")[0]}, 400)["fields"]) == ["scan"]
    assert download(api.client, upload("new.txt", b"new", "PATCH", "2/").json()["scan"]) == b"new"
    assert api.json("PATCH", "data/Paper/2/", {"scan": None})["scan"] is None
    assert values("Paper", "scan")[1] is None


def test_too_large_a_file_is_refused(upload, monkeypatch):
    monkeypatch.setattr("dynmodel.storage.files.MAX_FILE_BYTES", 5)
    assert upload().json()["fields"] == {"scan": ["A file may have 5 bytes at most."]}
    monkeypatch.setattr("dynmodel.api.uploads.MAX_FILE_BYTES", -12_000_000)
    assert (upload().status_code, stored_files()) == (413, [])


def test_the_admin_uploads_keeps_and_clears_a_file(upload, api):
    assert Form(api.client, "dyn/paper/add/").send(scan=SimpleUploadedFile("a.txt", b"a")).saved
    form = Form(api.client, "dyn/paper/1/change/")
    assert 'href="/api/v1/data/Paper/1/scan/a.txt"' in form.text
    assert form.send(pages="2").saved
    assert download(api.client, "/api/v1/data/Paper/1/scan/a.txt") == b"a"
    assert form.send(**{"scan-clear": "on"}).saved
    assert values("Paper", "scan") == [None]


def test_files_outlast_every_publish_and_go_only_in_a_purge(upload, api):
    upload("old.txt")
    url = upload("new.txt", method="PATCH", path="1/").json()["scan"]
    change(update("Paper", "scan", type="string"), confirm=True)
    assert values("Paper", "scan") == ["new.txt"]
    go_back(1)
    assert download(api.client, url) == PAGE
    assert [each.kind for each in list_retired()] == ["originals"]
    let_pass(366)
    prune_history()
    purge([each.id for each in list_retired() if each.kind == "files"])
    assert stored_files() == ["new.txt"]
    change(remove("Paper", "scan"), confirm=True)
    purge(confirm=True)
    assert stored_files() == []
