import re
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils.html import strip_tags

from agent.builder.service_types import AGENT_NAME
from agent.experiments import DatasetClient, ExperimentClient
from agent.experiments.models import DatasetRow, ExperimentRow
from agent.graph import AgentClient
from dynmodel.records import Records
from tests.agent.experiments.conftest import dataset_of, finished
from tests.agent.experiments.test_privacy import MODEL, SECRET
from tests.support.agents import WAIT, ended
from tests.support.forms import Form
from tests.support.model import publish_yaml
from tests.test_docs import block, page

ADMIN = "dynmodel_agent/"
MARKUP = "<script>alert(1)</script>"


def words(html):
    assert MARKUP not in html
    return " ".join(unescape(strip_tags(html)).split())


def read(client, path):
    return words(client.get(f"/admin/{ADMIN}{path}", follow=True).text)


def following(form):
    assert form.saved, words(form.text)
    return Form(form.client, form.response.url.removeprefix("/admin/"))


def upload(text):
    return SimpleUploadedFile("examples.jsonl", text if isinstance(text, bytes) else text.encode())


def home():
    return f"datasetrow/{DatasetRow.objects.get().id}/"


def echo(node, text: str):
    node.result(text)


@pytest.mark.slow
def test_the_how_to_goes_from_a_bad_run_to_a_proven_fix(lab, api, worker):
    guide, client = "docs/prove-a-fix.md", api.client
    exec(block(guide, "python"), code := {"__name__": "support"})
    following(Form(client, f"{ADMIN}run/add/").send(agent="triage", args=block(guide, "json")))
    run = ended(triage := AgentClient("triage"), triage.runs().results[0].run_id)
    assert "Add to the dataset" in read(client, f"run/{run.run_id}/change/")
    example = following(Form(client, f"{ADMIN}datasetrow/keep/{run.run_id}/").send())
    assert example.inputs["expected"] == ['"technical"']
    following(example.send(expected='"billing"'))

    file = client.get(f"/admin/{ADMIN}{home()}download/")
    assert "triage-examples.jsonl" in file["Content-Disposition"]
    following(
        Form(client, f"{ADMIN}{home()}upload/").send(file=upload(file.text + block(guide, "jsonl")), replace="on")
    )

    table = re.findall(r"\| (\w+) \| `?(.*?)`? ?\| (\d of \d) \| (.*) \|", page(guide))
    typed = {f"{key}_{n}": row[part] for n, row in enumerate(table) for part, key in enumerate(["name", "metadata"])}

    def outcome(form):
        shown = following(form)
        ExperimentClient().wait(ExperimentRow.objects.latest("created_at").id, max_wait=WAIT)
        return words(Form(client, shown.path).text)

    start = f"{ADMIN}experimentrow/add/?dataset=triage-examples"
    shown = outcome(Form(client, start).send(**typed))
    assert re.findall(r"\((\d of \d)\) Likely \S+ to \S+ (The baseline|\d worse \d better)", shown) == [
        row[2:] for row in table
    ]
    assert ("first battery Worse" in shown, "Likely 51% to 100%" in shown, shown.count("Trace")) == (True, True, 12)

    code["BILLING_WORDS"]["today"] = code["BILLING_WORDS"]["narrow"]
    shown = outcome(Form(client, f"{start}&again={ExperimentRow.objects.get().id}").send())
    assert re.findall(r"\d worse \d better", shown) == ["0 worse 1 better", "1 worse 1 better", "0 worse 1 better"]


@pytest.mark.slow
def test_bad_input_gets_a_clear_error_and_stays_in_its_form(lab, api):
    lab.agent(echo)
    [kept] = dataset_of("echo", {"name": MARKUP, "args": [MARKUP], "expected": MARKUP})
    add, start = f"{home()}examples/add/", "experimentrow/add/?dataset=cases"
    for path, typed, problem in [
        ("datasetrow/add/", {"name": "my cases", "agent": "echo"}, "no spaces"),
        ("datasetrow/add/", {"name": "cases", "agent": "echo"}, "already a dataset"),
        (add, {"args": '["a"]', "expected": "billing"}, "Text needs double quotes"),
        (add, {"args": '["a"]', "expected": "NaN"}, "number"),
        (add, {"args": "[" * 5000 + "]" * 5000}, "nested"),
        (add, {"args": '"a"'}, "Expected a list"),
        (add, {"args": "[]"}, "takes (text)"),
        (add, {"args": '["a"]', "answers": "[1]"}, "valid string"),
        (add, {"args": '["a"]', "name": MARKUP}, "already has an example"),
        (f"{home()}upload/", {"file": upload('{"args": ["b"]}')}, "would replace them"),
        (f"{home()}upload/", {"file": upload('{"args": ["b"]}\n{'), "replace": "on"}, "Line 2 is not JSON"),
        (f"{home()}upload/", {"file": upload(b"\xe9"), "replace": "on"}, "not UTF-8"),
        (start, {"name_1": "baseline"}, "Another variant has this name"),
        (start, {"name_0": ""}, "at least one variant"),
        (start, {"metadata_7": "[1]"}, "Expected an object"),
        (start, {"options": '{"nobody": {}}'}, "“nobody” is none"),
        (start, {"evaluators": "rubric-judge"}, "needs a rubric"),
        (start, {"evaluators": "rubric-judge", "rubric": "Kind."}, "no language model"),
        (start, {"timeout_seconds": "0"}, "greater than 0"),
    ]:
        form = Form(api.client, ADMIN + path).send(**typed)
        assert problem in words("".join(re.findall(r'<ul class="errorlist.*?</ul>', form.text, re.S)))
        assert all(form.inputs[name] == [value] for name, value in typed.items() if name not in ("file", "agent"))
    assert (DatasetClient().examples("cases").results, ExperimentRow.objects.count()) == ((kept,), 0)
    assert MARKUP in read(api.client, f"{home()}change/")


def test_an_edit_does_not_undo_anothers_unseen(lab, api):
    lab.agent(echo)
    [example] = dataset_of("echo", {"args": ["a"]})
    path = f"{ADMIN}{home()}examples/{example.id}/"
    mine = Form(api.client, path)
    assert Form(api.client, path).send(expected='"theirs"').saved
    refused = mine.send(expected='"mine"')
    assert "Expected resulttheirs" in words(refused.text)
    assert refused.send().saved
    assert DatasetClient().example("cases", example.id).expected == "mine"
    DatasetClient().remove("cases", example.id)
    late = mine.send(expected='"late"')
    assert ("has been deleted" in late.text, late.inputs["expected"]) == (True, ['"late"'])


def test_the_builders_example_keeps_what_its_form_does_not_show(api):
    given = {"request": "Add\nit.", "model": "entities: []\n", "earlier": [{"role": "USER", "content": "Hello"}]}
    [example] = dataset_of(AGENT_NAME, {"args": [given]})
    form = Form(api.client, f"{ADMIN}{home()}examples/{example.id}/")
    assert not form.send(model="entities: [").saved
    assert form.send(request="Add\r\nthem.", model="entities: []\r\n").saved
    assert DatasetClient().example("cases", example.id).args == [given | {"request": "Add\nthem."}]
    DatasetClient().update("cases", example.id, args=[empty := given | {"model": ""}])
    warned = following(Form(api.client, form.path).send(expected='{"atributes": []}'))
    assert "cannot read the expected result. atributes" in warned.text
    assert DatasetClient().example("cases", example.id).args == [empty]


def test_an_experiment_is_paged_cancelled_and_deleted(lab, api):
    lab.agent(echo)
    dataset_of("echo", *({"args": [MARKUP]} for _ in range(21)))
    started = ExperimentClient().start("cases", description=MARKUP, variants=[{"name": MARKUP}], parallelism=1)
    path = f"experimentrow/{started.id}/change/"
    for query, number in {"": 1, "?page=2": 2, "?page=9": 2, "?page=x&baseline=y:z": 1}.items():
        assert f"Page {number} of 2" in read(api.client, path + query)
    assert "0 of 0" in read(api.client, "experimentrow/")
    assert "Cancel it first" in words(following(Form(api.client, ADMIN + path).send(delete="")).text)
    cancelled = following(Form(api.client, ADMIN + path).send())
    assert ExperimentClient().get(started.id).cancelled
    following(cancelled.send(delete=""))
    following(Form(api.client, f"{ADMIN}{home()}remove/").send())
    assert (ExperimentRow.objects.count(), DatasetRow.objects.count()) == (0, 0)


@pytest.mark.slow
def test_a_screen_shows_nothing_from_a_run_that_its_reader_may_not_read(lab, worker, api_for, make_user):
    publish_yaml(MODEL, confirm=True)
    Records("Guest").create({"name": SECRET})
    ann, bob = (make_user(name, groups=["Sales"], manager=True) for name in ("ann", "bob"))
    agent = lab.agent(lambda node: node.result(node.records("Guest").get(1)["name"]), "greet")
    run_id = ended(agent, agent.start(user=ann)).run_id
    dataset_of("greet")
    example, experiment = DatasetClient(ann).add_run("cases", run_id), finished(user=ann)
    pages = [f"{home()}change/", f"{home()}examples/{example.id}/", f"experimentrow/{experiment.id}/change/"]
    hers, his, outsider = (api_for(each).client for each in (ann, bob, make_user("cy")))
    assert [(SECRET in read(hers, path), SECRET in read(his, path)) for path in pages] == [(True, False)] * 3
    assert all("may not read" in read(his, path) for path in pages)
    assert read(hers, f"{home()}download/") == ""
    for path in (f"datasetrow/keep/{run_id}/", pages[1]):
        assert SECRET not in his.post(f"/admin/{ADMIN}{path}", {"args": "[]", "delete": ""}, follow=True).text
    assert DatasetClient().examples("cases").results == (example,)
    for path in (*pages, f"{home()}download/", f"{home()}remove/", "experimentrow/add/", "datasetrow/add/"):
        assert outsider.post(f"/admin/{ADMIN}{path}").status_code == 403
