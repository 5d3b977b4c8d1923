import shutil

import pytest
from playwright.sync_api import sync_playwright

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="package")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*FLAGS.split(), "--no-first-run"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A page that fails its test on any console error, dialog, or request for more than its own file."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(30_000)
    page, problems = context.new_page(), []
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))

    def check(request):
        if not request.url.startswith(("data:", "blob:")) and not request.is_navigation_request():
            problems.append(request.url)

    page.on("request", check)
    yield page
    context.close()
    assert problems == []
