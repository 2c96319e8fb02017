from zipfile import ZipFile

import pytest

from agent import connected_model
from agent.connected_model import ConnectedModel, language_model_settings
from dynmodel.conf import get_settings
from dynmodel.transfer.backup.saving import save_backup
from tests.support.language_model import Call, Failure, Held, Text

PAGE = "/admin/builder/language-model/"
KEY = "sk-typed-on-the-page"


@pytest.fixture
def send(client, root, scripted_model):
    client.force_login(root)
    form = {"provider": "address", "base_url": f"{scripted_model.url}/v1", "model": "scripted", "key": f" {KEY}\n"}
    yield lambda **changes: client.post(PAGE, form | changes)
    connected_model.disconnect()


def test_the_chat_uses_a_connected_model_at_once_and_its_key_is_kept_nowhere_else(
    send, client, chat, scripted_model, caplog, tmp_path
):
    scripted_model.say(Text("Hello"), Call("answer", {"text": "Nothing yet."}), Failure(401, f"Bad key {KEY}"))
    assert send().url == "/admin/builder/"
    assert chat.finish("What is there?")[1]["summary"] == "Nothing yet."
    failure = chat.finish("And now?")[1]["summary"]
    assert "Check the key on the page Language model" in failure

    save_backup(tmp_path / "backup.zip")
    with ZipFile(tmp_path / "backup.zip") as backup:
        saved = b"".join(map(backup.read, backup.namelist())).decode(errors="replace")
    assert "Bad key [key]" in saved
    file = get_settings().home / "language_model"
    pages = [client.get(PAGE).text, client.get("/admin/builder/").text]
    assert all("scripted" in page for page in pages)
    assert [KEY in text for text in (saved, caplog.text, file.read_text(), *pages)] == [False] * 5
    assert file.stat().st_mode & 0o777 == 0o600

    client.post(PAGE, {"disconnect": "1"})
    assert (language_model_settings().llm, file.exists()) == (None, False)


def test_a_failed_test_says_why_and_keeps_the_earlier_connection(send, scripted_model, monkeypatch):
    connected_model.connect(ConnectedModel(name="openai:earlier", key="sk-the-earlier-one"))
    scripted_model.say(Failure(401, f"Bad key {KEY}"), held := Held(Text("Late")))
    page = send().text
    assert ("The provider refused the API key" in page, KEY in page) == (True, False)
    monkeypatch.setattr("agent.builder.planners.language_model.probe.PROBE_SECONDS", 0)
    assert "did not answer within" in send().text
    held.release.set()
    assert language_model_settings().llm == "openai:earlier"


def test_a_saved_key_stays_for_another_model_and_never_goes_to_another_address(send, scripted_model):
    scripted_model.say(*[Text("Hello")] * 3)
    send()
    send(model="larger", key="")
    assert connected_model.read_connected_model().key == KEY
    send(base_url=f"{scripted_model.url}/v1/", key="")
    assert connected_model.read_connected_model().key == ""


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"base_url": ""}, "Give the server"),
        ({"base_url": "127.0.0.1:1/v1"}, "starts with http://"),
        ({"base_url": "http://127.0.0.1:port/v1"}, "starts with http://"),
        ({"base_url": "http://me:secret@127.0.0.1:1/v1"}, "Leave passwords"),
        ({"base_url": "http://127.0.0.1:1/v1?key=secret"}, "Leave passwords"),
        ({"key": "two words"}, "no spaces"),
        ({"provider": "mistral"}, "pydantic-ai-slim[mistral]"),
    ],
)
def test_bad_input_is_refused_before_any_request(send, changes, error):
    assert error in send(**changes).text
    assert connected_model.read_connected_model() is None


@pytest.mark.parametrize(
    "configured", [{"LLM": "openai:set"}, {"LLM_API_KEY": "sk-set"}, {"LLM_SETTINGS": {"extra_headers": {"a": "b"}}}]
)
def test_the_environment_wins(send, settings, scripted_model, configured):
    connected_model.connect(ConnectedModel(name="openai:earlier"))
    settings.DYNMODEL = configured
    assert f"sets <code>DYNMODEL_{next(iter(configured))}</code>" in send().text
    assert (language_model_settings().llm, scripted_model.requests) == (configured.get("LLM"), [])


def test_another_secret_key_disconnects_unless_the_old_one_is_a_fallback(send, settings, client, root):
    connected_model.connect(ConnectedModel(name="openai:earlier"))
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "another"
    assert language_model_settings().llm == "openai:earlier"
    settings.SECRET_KEY_FALLBACKS = []
    client.force_login(root)
    assert (language_model_settings().llm, "cannot be read" in client.get(PAGE).text) == (None, True)


def test_only_a_superuser_may_connect(send, client, make_user):
    client.force_login(make_user("manager", manager=True))
    assert [client.get(PAGE).status_code, send().status_code] == [403, 403]
    assert "ask a superuser" in client.get("/admin/builder/").text
