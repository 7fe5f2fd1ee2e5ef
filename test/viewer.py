"""The console under test, and two ways to visit it: plain HTTP, and headless Chromium. Needs ROS 2."""

import http.client
import json
import re
import shutil
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from harness import PATIENCE, wait_for

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {
    "viewport": {"width": 390, "height": 740},
    "device_scale_factor": 2,
    "is_mobile": True,
    "has_touch": True,
}


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)


class Console:
    """The installed objrec_console, on a free port unless one is given."""

    def __init__(self, harness, namespace="", **parameters):
        self.remote = harness.start(namespace, executable="objrec_console", **{"port": 0, **parameters})
        self.link = wait_for(lambda: re.search(r"is at (\S+)\n", self.remote.log), period=0.05)[1]
        self.host, self.port = urlsplit(self.link).hostname, urlsplit(self.link).port

    def request(self, path, body=None, **headers):
        """GET, or POST a body; one that is not bytes goes as JSON. `Content_Type` means Content-Type."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if body is not None:
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        with closing(http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def wait_for_the_node(self):
        wait_for(lambda: self.request("/api/state").json()["alive"], period=0.1)


@contextmanager
def chromium():
    """Start the Chromium on PATH, or else Playwright's own."""
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        options = {"executable_path": shutil.which("chromium"), "args": ["--disable-gpu", "--disable-quic"]}
        with closing(playwright.chromium.launch(**options)) as browser:
            yield browser


def on_screen(page, x, y):
    """Return where a pixel of the camera's picture is in the browser's window."""
    page.locator("#stage").scroll_into_view_if_needed()
    return page.evaluate(
        """([x, y]) => {
            const toWindow = document.querySelector("#overlay").getScreenCTM();
            const place = new DOMPoint(x, y).matrixTransform(toWindow);
            return [place.x, place.y];
        }""",
        [x, y],
    )


def is_touched(page):
    return page.evaluate("navigator.maxTouchPoints > 0")


def click(page, x, y):
    (page.touchscreen.tap if is_touched(page) else page.mouse.click)(*on_screen(page, x, y))


def drag(page, start, end):
    start, end = on_screen(page, *start), on_screen(page, *end)
    if is_touched(page):  # Playwright's own finger can only tap
        session = page.context.new_cdp_session(page)
        for kind, places in [("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])]:
            points = [{"x": x, "y": y} for x, y in places]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    else:
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=3)
        page.mouse.up()
