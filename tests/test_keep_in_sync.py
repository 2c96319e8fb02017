"""The examples of `docs/keep-in-sync.md` work, over a connection that loses answers."""

from types import SimpleNamespace

import httpx
import pytest
from django.core.wsgi import get_wsgi_application

from dynmodel.records import Records, read_changes
from dynmodel.tokens.store import create_token
from tests.support.model import publish_yaml
from tests.test_docs import block, blocks

PAGE = "docs/keep-in-sync.md"


class LosesFirstAnswers(httpx.WSGITransport):
    def __init__(self):
        super().__init__(get_wsgi_application())
        self.seen = set()

    def handle_request(self, request):
        response, key = super().handle_request(request), request.headers["Idempotency-Key"]
        if request.method != "GET" and key not in self.seen:
            self.seen.add(key)
            raise httpx.ReadError("The connection broke.")
        return response


def test_both_directions_stay_in_step(make_user):
    publish_yaml(block(PAGE, "yaml"))
    names = {}
    exec("\n".join(blocks(PAGE, "python")), names)
    names["time"] = SimpleNamespace(sleep=lambda seconds: None)
    job, customers = SimpleNamespace(**names), Records("Customer")
    api = job.connect(
        "http://localhost", create_token(make_user("crm", groups=["Sync"])), transport=LosesFirstAnswers()
    )
    Records("Region").create({"code": "N"})
    crm = [{"id": name[0], "name": name, "region": "N"} for name in ("Ann", "Bob", "Cy")]

    job.push(api, crm, dry_run=True)
    with pytest.raises(ValueError, match=r"3\.region"):
        job.push(api, [*crm, {"id": "D", "name": "Di", "region": "S"}])
    copy = job.read_all(api)
    assert copy == {}
    job.push(api, crm)
    after = job.pull(api, copy, 0)
    ann, _, cy = copy

    customers.update(ann, {"credit_limit": 500})
    customers.erase(cy)
    customers.create({"name": "Local"})
    job.push(api, [crm[0] | {"name": "Anne"}])
    job.remove(api, "B")
    after = job.pull(api, copy, after)

    assert list(copy.values()) == list(customers.query().results)
    assert [(each["name"], each["credit_limit"]) for each in copy.values()] == [("Anne", 500), ("Local", None)]
    job.push(api, [crm[0] | {"name": "Anne"}])
    assert not read_changes(after=after).results
