"""One Chromium for as many browser tests as follow each other."""

import shutil
from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# With no graphics card, emulating one takes more of the processor than the pages do.
LEAN = ["--disable-gpu", "--disable-software-rasterizer", "--disable-gpu-compositing"]

_exits = ExitStack()


@cache
def running_chromium():
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if executable is None:
        pytest.skip("the browser tests need Chromium on the PATH")
    expect.set_options(timeout=30_000)
    with ExitStack() as exits:
        playwright = exits.enter_context(sync_playwright())
        browser = exits.enter_context(playwright.chromium.launch(executable_path=executable, args=QUIET + LEAN))
        _exits.push(exits.pop_all())
    return browser


def stop_chromium():
    """Before this thread uses Django's database: while Playwright runs, Django takes it for an event loop's."""
    running_chromium.cache_clear()
    _exits.close()
