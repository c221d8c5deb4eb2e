"""Headless Chromium, which notes every console error and outside request."""

import os
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.servers import program


@contextmanager
def browser_page(origin, width=1280, **options):
    flags = ["--disable-background-networking", "--no-proxy-server"]
    with sync_playwright() as driver:
        # Chromium's sandbox cannot run as root.
        browser = driver.chromium.launch(
            executable_path=program("chromium"), args=flags, chromium_sandbox=os.geteuid() != 0
        )
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.faults = []
        page.set_default_timeout(90_000)
        page.on(
            "console", lambda message: message.type == "error" and page.faults.append(message.text)
        )
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())

        def refuse(route):
            page.faults.append(f"outside request: {route.request.url}")
            route.abort()

        page.route(lambda url: not url.startswith((origin, "file:", "data:", "blob:")), refuse)
        yield page
        browser.close()


def sign_in(page, deployment, url=None):
    page.goto(url or deployment.url)
    page.get_by_label("Key").fill(deployment.key)
    page.keyboard.press("Enter")
    page.get_by_role("heading", name="Venues").wait_for()
