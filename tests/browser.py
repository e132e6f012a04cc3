"""Headless Chromium for tests of the HTML pages. A test module imports both fixtures:

from tests.browser import browser, page  # noqa: F401
"""

import shutil

import pytest

_TIMEOUT_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    """Module scope, because only one synchronous Playwright instance can run in a thread at a time."""
    if not (executable := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        instance = playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])
        yield instance
        instance.close()


@pytest.fixture
def page(browser):
    """An offline page, 1200 px wide. A script error, a CSP violation or a remote request fails the test."""
    context = browser.new_context(viewport={"width": 1200, "height": 900}, offline=True)
    context.set_default_timeout(_TIMEOUT_MS)
    page, errors = context.new_page(), []

    def record_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def record_remote_request(request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            errors.append(f"remote request: {request.url}")

    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", record_violation)
    page.on("request", record_remote_request)
    yield page
    context.close()
    assert not errors
