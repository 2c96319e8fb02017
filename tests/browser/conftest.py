import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.builder_page import BuilderPage

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# With no graphics card, emulating one takes more of the processor than the pages do.
LEAN = ["--disable-gpu", "--disable-software-rasterizer", "--disable-gpu-compositing"]


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole session: while Playwright runs, Django takes this thread for an event loop's."""
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if executable is None:
        pytest.skip("the browser tests need Chromium on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET + LEAN)
        yield browser
        browser.close()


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
