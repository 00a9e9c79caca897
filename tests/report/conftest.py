import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)  # other tests keep the machine busy


# Playwright keeps an event loop running, which must not outlive these tests: Snakemake starts its own.
@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a report. Any script error, and any request for something besides a report, fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True)
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: sent.is_navigation_request() or sent.url.startswith("data:") or faults.append(sent))

    def open_report(path, fragment=""):
        page.goto(path.as_uri() + fragment)
        page.wait_for_selector("body.ready")
        return page

    yield open_report
    context.close()
    assert faults == []
