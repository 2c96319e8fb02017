import pytest

from tests.support.builder_page import BuilderPage
from tests.support.chromium import running_chromium, stop_chromium


@pytest.fixture
def chromium():
    browser = running_chromium()
    yield browser
    if not browser.is_connected():
        stop_chromium()
        return
    for context in browser.contexts:
        context.close()


@pytest.fixture
def sign_in(chromium, installation):
    """Opens the builder in a browser of its own. An error in its console, or in a server's log, fails the test."""
    pages = []

    def open_builder(server, username="admin"):
        pages.append(BuilderPage(chromium.new_context(viewport={"width": 1024, "height": 768}).new_page()))
        return pages[-1].sign_in(server, username)

    yield open_builder
    for each in pages:
        each.page.context.close()
    assert [error for each in pages for error in each.errors] == []
    assert installation.errors() == ""
