"""A bulk load has the actor, `on_save` and `locked` as any other write does."""

from dynmodel.records import Records
from tests.dynmodel.transfer.test_import_routes import apply, edited, send
from tests.support.model import add, publish_yaml, update, values

LINES = "title,invoice,revision\npen,Open,7\nink,Paid,8\n"


def test_a_bulk_load_works_out_on_save_for_the_actor_and_adds_nothing_to_a_locked_record(api, root):
    publish_yaml("entities: [{name: Invoice, attributes: [{name: name, type: string}], locked: name = 'Paid'}]")
    Records("Invoice").create([{"name": "Open"}, {"name": "Paid"}])
    answer = send(api, name="lines.csv", content=LINES)
    snapshot = edited(
        api,
        answer,
        update("Lines", "invoice", type="reference", to="Invoice", inline=True),
        update("Lines", "revision", default_formula="abs(0)", required=True),
        add("Lines", "author", "reference", to="auth.User", default_formula="user()"),
        add("Lines", "stamp", "string", on_save="concat(id, ' by ', if(author = user(), 'the author'))"),
        {"action": "set_rule", "entity": "Lines", "rule": "own", "check": "user() is not null and old(title) is null"},
    )

    typed = snapshot["candidate_yaml"].replace("default_formula: abs(0)", "on_save: 'coalesce(old(revision), 0) + 1'")
    snapshot["candidate_yaml"] = typed
    assert "Invoice that is locked" in apply(api, answer, snapshot, 400)["message"]

    assert apply(api, answer, snapshot, skip_bad_rows=True)["left_out"] == ["lines.csv: revision"]
    stored = [values("Lines", name) for name in ("title", "revision", "author", "stamp")]
    assert stored == [["pen"], [1], [root.pk], ["1 by the author"]]


def test_a_default_in_a_bulk_load_reads_the_rows_before_it(api):
    publish_yaml("entities: [{name: Invoice, attributes: [{name: name, type: string}]}]")
    Records("Invoice").create([{"name": "Open"}, {"name": "Paid"}])
    answer = send(api, name="lines.csv", content="title,invoice\npen,Open\nink,Paid\nnib,Open\n")
    snapshot = edited(
        api,
        answer,
        update("Lines", "invoice", type="reference", to="Invoice"),
        add("Lines", "position", "integer", default_formula="coalesce(max(invoice.lines.position), 0) + 1"),
    )
    apply(api, answer, snapshot)
    assert values("Lines", "position") == [1, 1, 2]
