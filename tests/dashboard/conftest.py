from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright
from served import ADMIN, PATIENCE_MS, Fleet, launch_chromium

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(tmp_path, cleanup):
    return lambda script, **variables: Fleet(tmp_path, script, cleanup).start(**variables)


@pytest.fixture
def visit(browser):
    """Opens a page in a new profile. No page may throw, break its policy, open a dialog or ask another host."""
    contexts, faults = [], []

    def open_page(fleet, path="", token=ADMIN):
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce"))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.on("request", lambda request: fleet.url in request.url or faults.append(request.url))
        lost = []
        page.on("requestfailed", lambda request: lost.append(request.failure))
        page.goto(f"{fleet.url}/#/{path}" + (f"?token={token}" if token else ""))
        # Chromium drops its requests whenever a container on this machine gets or loses a network.
        while lost and lost.pop() == "net::ERR_NETWORK_CHANGED":
            lost.clear()
            page.reload()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
