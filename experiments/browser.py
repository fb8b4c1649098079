"""A report's page in headless Chromium."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)


@contextmanager
def opened(
    html: Path, width: int = 1280, height: int = 900, prepare: Callable[[Page], None] | None = None
) -> Iterator[Page]:
    """With every plot drawn, and no network."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
        if prepare is not None:
            prepare(page)
        page.goto(html.resolve().as_uri())
        page.wait_for_selector("body[aria-busy=false]")
        yield page
        browser.close()
