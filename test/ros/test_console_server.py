"""The console's server, spoken to without a browser: its guards, bad requests, and what viewers cost."""

import base64
import re
import signal
import socket
import stat

import cv2
import numpy as np
import pytest
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CompressedImage

from fixture import BOX, SCENE, has_box
from harness import capture, wait_for
from viewer import Console

FORGET = "/api/forget", {"name": "box"}


@pytest.fixture(scope="module")
def console(harness, shared_node):
    console = Console(harness)
    console.wait_for_the_node()
    yield console
    assert console.remote.stop() == 0
    assert "Traceback" not in console.remote.log


def taught(fixture):
    return [known.name for known in fixture.call("list_objects").objects]


def live(console, until=lambda frame: True):
    def look():
        frame = console.request("/api/live").json()
        return frame if frame and until(frame) else None

    return wait_for(look, period=0.05)


def pixels(frame):
    return cv2.imdecode(np.frombuffer(base64.b64decode(frame["picture"].partition(",")[2]), np.uint8), 1)


def test_by_default_it_listens_on_this_machine_alone_and_needs_no_token(console):
    assert console.link == f"http://127.0.0.1:{console.port}/"
    for host in (f"localhost:{console.port}", "[::1]:8765", "LOCALHOST:9000"):  # the last is an ssh tunnel
        assert console.request("/", Host=host).status == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "other.example@localhost"},
        {"Host": "localhost:1@other.example"},
    ],
    ids=str,
)
def test_another_site_can_neither_read_nor_change_anything(console, fixture, headers):
    for request in [("/api/state",), ("/api/live",), ("/api/example?name=box",), FORGET]:
        assert console.request(*request, **headers).status == 403
    assert "box" in taught(fixture)


def test_what_a_form_or_a_link_can_send_changes_nothing(console, fixture):
    assert console.request(*FORGET, Content_Type="text/plain").status == 415
    assert console.request("/api/forget?name=box").status == 405
    assert "box" in taught(fixture)


def test_every_reply_forbids_framing_and_only_the_page_is_served(console):
    for path, status in {"/": 200, "/api/state": 200, "/..%2Fguards.py": 404, "/../guards.py": 404}.items():
        reply = console.request(path)
        assert reply.status == status
        assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
        assert "Access-Control-Allow-Origin" not in reply.headers


def test_a_bad_request_is_refused_with_its_reason(console, fixture):
    for path, body, reason in [
        ("forget", b"{", "not a JSON object"),
        ("forget", b"\xff\xfe\xfd", "not a JSON object"),
        ("forget", b"[" * 8000, "not a JSON object"),
        ("forget", {"name": 7}, "must be text"),
        ("forget", {"name": "box\0"}, "control character"),
        ("forget", {"name": "\ud800"}, "not valid Unicode"),
        ("forget", {"name": "x" * 201}, "at most 200"),
        ("forget", {"name": "box", "example": 2**32}, "whole number"),
        ("forget", {"name": "box", "example": None}, "whole number"),
        ("forget", {"name": "nobody"}, "nobody"),
        ("edit", {"name": "box", "new_name": ""}, "name is empty"),
        ("edit", {"name": "box", "new_name": "card"}, "Another object"),
        ("edit", {"name": "box", "width": float("nan")}, "positive number"),
        ("edit", {"name": "box", "width": 10**400}, "positive number"),
        ("cut", {"name": "tin", "point": [1, "2"]}, "2 numbers"),
        ("cut", {"name": "tin", "roi": [-1, 0, 10, 10]}, "4 numbers"),
        ("learn", {"name": "tin", "ignore": "no"}, "true or false"),
        ("learn", {"name": "tin", "preview": 2**32 - 1}, "preview is gone"),
        ("live?after=soon", None, "whole number"),
        ("example?name=box&id=99999999999", None, "whole number"),
    ]:
        reply = console.request(f"/api/{path}", body)
        assert (reply.status, reply.headers.get_content_type()) == (400, "text/plain"), (path, body)
        assert reason in reply.body.decode()
    assert console.request("/api/learn", {"name": "x" * 10_000}).status == 413
    assert taught(fixture) == ["box", "card"]


def test_any_other_address_demands_the_token_which_outlives_a_restart(harness, fixture):
    guarded = Console(harness, address="127.0.0.2")
    token = re.fullmatch(r"http://127\.0\.0\.2:\d+/\?token=([0-9a-f]{32})", guarded.link)[1]
    cookie = guarded.request(f"/?token={token}").headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite" in cookie
    cookie = cookie.partition(";")[0]
    for wrong in ({}, {"Cookie": cookie[:-1]}, {"Host": "localhost"}):
        for request in [("/",), ("/?token=",), ("/?token=%C3%A9",), ("/app.js",), ("/api/live",), FORGET]:
            assert guarded.request(*request, **wrong).status == 401
    for elsewhere in ({"Origin": "http://other.example"}, {"Host": f"other.example:{guarded.port}"}):
        assert guarded.request(*FORGET, Cookie=cookie, **elsewhere).status == 403
    assert guarded.request("/api/state", Cookie=cookie).status == 200
    assert "box" in taught(fixture)

    home = guarded.remote.home
    assert stat.S_IMODE((home / "objrec/console-token").stat().st_mode) == 0o600
    assert guarded.remote.stop() == 0
    again = Console(harness, address="127.0.0.2", port=guarded.port, env={"ROS_HOME": str(home)})
    assert again.request("/api/state", Cookie=cookie).status == 200
    assert again.remote.stop() == 0


def test_a_port_in_use_stops_the_start_with_one_line(harness, console):
    second = harness.start(executable="objrec_console", port=console.port)
    assert second.process.wait(60) == 1
    assert "Choose another console_port" in second.log and "Traceback" not in second.log


def test_without_a_viewer_or_with_a_stalled_one_nothing_is_subscribed(harness, console, fixture):
    def subscribed():
        topics = ("/image", "/objrec/detections", "/objrec/debug_image")
        listeners = {topic: harness.node.get_subscriptions_info_by_topic(topic) for topic in topics}
        return {t: s.qos_profile for t in topics for s in listeners[t] if s.node_name == "objrec_console"}

    assert not subscribed()
    with fixture.streaming(SCENE, period=0.25), socket.socket() as stalled:
        assert live(console, lambda frame: frame["detections"])["detections"][0]["name"] == "box"
        assert subscribed().keys() == {"/image", "/objrec/detections"}
        assert subscribed()["/objrec/detections"].reliability == ReliabilityPolicy.BEST_EFFORT

        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect((console.host, console.port))
        stalled.sendall(b"GET /api/live HTTP/1.1\r\nHost: localhost\r\n\r\n" * 5)  # and never reads
        assert live(console)  # other viewers go on
        console.remote.process.send_signal(signal.SIGSTOP)
        try:  # and so does recognition, even if the whole console hangs
            fixture.results.clear()
            wait_for(lambda: sum(map(has_box, fixture.results)) >= 3)
        finally:
            console.remote.process.send_signal(signal.SIGCONT)
        wait_for(lambda: not subscribed(), period=0.1)


def test_a_large_compressed_picture_is_shrunk_and_keeps_its_coordinates(harness, console, fixture):
    large = cv2.resize(SCENE, (1920, 1440))
    message = CompressedImage(format="jpeg", data=cv2.imencode(".jpg", large)[1].tobytes())
    publisher = harness.node.create_publisher(CompressedImage, "/image/compressed", 1)
    fixture.set(image_transport="compressed", max_rate=0.1)
    timer = harness.node.create_timer(0.2, lambda: publisher.publish(message))
    try:
        frame = live(console, lambda frame: frame["size"] == [1920, 1440])
    finally:
        harness.node.destroy_timer(timer)
    assert cv2.absdiff(pixels(frame), cv2.resize(SCENE, (960, 720))).mean() < 5


def test_a_grey_example_with_an_awkward_name_has_a_picture(console, fixture):
    grey = cv2.cvtColor(BOX[::-1], cv2.COLOR_BGR2GRAY)
    assert fixture.call("learn", name="a/b?c=d&e #é", capture=capture(grey)).success
    reply = console.request("/api/example?name=a%2Fb%3Fc%3Dd%26e+%23%C3%A9")
    assert cv2.absdiff(cv2.imdecode(np.frombuffer(reply.body, np.uint8), 0), grey).mean() < 5
