"""The page in headless Chromium, against the real node.

With OBJREC_SCREENSHOTS=FOLDER, a picture of each step is kept there.
"""

import http.server
import os
import re
import signal
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import solids
from playwright.sync_api import expect

import scenes
from fixture import Fixture, names
from harness import capture, wait_for
from objrec_ros.frames.encodings import decode_mask
from viewer import LAPTOP, PHONE, Console, chromium, click, drag, is_touched

MARKUP = '<img src=x onerror="alert(1)"> é&amp;'
TIN, TEA = scenes.textured(11, (180, 140)), scenes.textured(12, (150, 190))
TIN_PLACE, TEA_PLACE = scenes.similarity(TIN, (170, 290), 10), scenes.similarity(TEA, (470, 220), -8)
TABLE = scenes.paste(scenes.paste(scenes.backdrop(), TIN, TIN_PLACE), TEA, TEA_PLACE)
FILM = [scenes.photograph(TABLE, seed) for seed in range(2)]
SLOWLY = 0.25  # seconds between frames, which spares the processor


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def console(harness, shared_node):
    return Console(harness)


@pytest.fixture
def visit(browser):
    """Opens a link. No page may raise an error, or fetch anything from elsewhere."""
    contexts, faults = [], []

    def visit(link, size=LAPTOP):
        contexts.append(browser.new_context(**size))
        page, origin = contexts[-1].new_page(), link.rpartition("/")[0]
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((origin, "data:")) or faults.append(sent.url))
        page.goto(link)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


def look(page, step):
    """Nothing may stick out sideways."""
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    if folder := os.environ.get("OBJREC_SCREENSHOTS"):
        Path(folder).mkdir(exist_ok=True)
        page.screenshot(path=Path(folder, f"{'phone' if is_touched(page) else 'laptop'}-{step}.png"))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def card_of(page, name):
    return page.locator(".object").filter(has=page.get_by_text(name, exact=True))


def known(fixture):
    return {each.name: each for each in fixture.call("list_objects").objects}


def learned_region(fixture, name):
    reply, region = fixture.call("get_picture", name=name), np.zeros(TABLE.shape[:2], bool)
    x, y = reply.roi.x_offset, reply.roi.y_offset
    region[y : y + reply.roi.height, x : x + reply.roi.width] = decode_mask(reply.mask) > 0
    return region


def overlap(region, picture, place):
    truth = scenes.footprint(picture, place) > 0.5
    return (region & truth).sum() / (region | truth).sum()


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_objects_are_taught_seen_edited_and_deleted(console, fixture, visit, size):
    with fixture.streaming(*FILM, period=SLOWLY):
        page = visit(console.link, size)
        form, status = page.locator("#teaching"), page.locator("#status")
        expect(status).to_have_text("Live")
        look(page, "1-live")

        click(page, 470, 220)
        expect(status).to_have_text("Picture held")
        form.get_by_label("Name").fill(MARKUP + " ")
        with page.expect_response("**/api/cut"):
            click(page, 170, 290)  # on second thoughts, the other one
        form.get_by_label("Width").fill("wide")
        button(form, "Teach").click()
        expect(form.get_by_role("alert")).to_contain_text("in centimetres")
        form.get_by_label("Width").fill("12,5")
        look(page, "2-cut")
        assert MARKUP not in known(fixture)
        button(form, "Teach").click()
        expect(page.locator("#in-view li")).to_contain_text(MARKUP)
        # 202 pixels wide as it lies, which puts it 0.31 m deep, and off to the side.
        expect(page.locator("#in-view li")).to_contain_text(re.compile(r"0\.3[23] m"))
        assert overlap(learned_region(fixture, MARKUP), TIN, TIN_PLACE) > 0.9

        drag(page, (580, 345), (360, 100))
        form.get_by_label("Name").fill("tea")
        form.get_by_label("Name").press("Enter")
        expect(page.locator("#notice")).to_contain_text("Learned 'tea'")
        expect(page.locator("#notice")).not_to_contain_text("metres")  # the field is in centimetres
        expect(page.locator("#labels span")).to_have_count(2)
        assert overlap(learned_region(fixture, "tea"), TEA, TEA_PLACE) > 0.9
        look(page, "3-found")

        click(page, 470, 220)  # on a detection, which suggests its name
        button(form, "Add example").click()
        expect(card_of(page, "tea")).to_contain_text("2 examples")

    tea = card_of(page, "tea")
    tea.locator("summary").click()
    expect(tea.get_by_alt_text("Example").first).not_to_have_js_property("naturalWidth", 0)
    tea.get_by_label("Width").fill("200 mm")
    button(tea, "Set width").click()
    wait_for(lambda: 0.15 < known(fixture)["tea"].box_size.x < 0.22, period=0.1)
    look(page, "4-object")

    first, second = known(fixture)["tea"].example_ids
    for answer, left in [("Keep", [first, second]), ("Delete", [first])]:
        button(tea, f"Delete example {second}").click()
        look(page, "5-confirm")
        button(page.get_by_role("dialog"), answer).click()
        expect(tea.locator(".examples li")).to_have_count(len(left))
        assert list(known(fixture)["tea"].example_ids) == left

    for new_name, notice in [("box", "Another object is called"), ("green tea", "Renamed")]:
        tea.get_by_label("Name").fill(new_name)
        button(tea, "Rename").click()
        expect(page.locator("#notice")).to_contain_text(notice)
    card_of(page, MARKUP).locator("summary").click()
    button(card_of(page, MARKUP), "Delete object").click()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.locator(".object b")).to_have_text(["box", "card", "green tea"])


def test_not_this_silences_a_look_alike_and_keeps_the_object(console, fixture, visit):
    twin = cv2.circle(TIN.copy(), (140, 35), 40, (40, 40, 220), cv2.FILLED)
    assert fixture.call("learn", name="tin", capture=capture(TIN)).success
    genuine, wrong = (scenes.photograph(scenes.paste(scenes.backdrop(), p, TIN_PLACE)) for p in (TIN, twin))
    with fixture.streaming(wrong, period=SLOWLY):
        page = visit(console.link, PHONE)
        button(page, "Not this").click()
        expect(page.locator("#teaching h2")).to_have_text("Not “tin”")
        look(page, "6-not-this")
        button(page, "Ignore it").click()
        expect(card_of(page, "not tin")).to_contain_text("never reported")
        expect(page.locator("#in-view li")).to_have_count(0)
    assert names(fixture.call("recognize", capture=capture(genuine)).result) == ["tin"]


def test_turning_fills_in_the_sides_that_were_shown(console, fixture, visit):
    fixture.plug_in_depth()
    fixture.set(enabled=False)  # the sequence alone takes the frames
    front, _, depth = solids.render(solids.turned())
    with fixture.streaming(front, depth=depth, period=SLOWLY):
        page = visit(console.link)
        expect(page.locator("#problems")).to_contain_text("Recognition is paused")
        expect(page.locator("#status")).to_have_text("Live")
        button(page, "Use the middle").click()
        page.locator("#teaching").get_by_label("Name").fill("carton")
        button(page, "Teach by turning").click()
        expect(page.locator("#dial .seen").first).to_be_visible()
    at_first = page.locator("#dial .seen").count()
    page.reload()  # the goal goes on, and shows again
    for degrees in range(8, 73, 8):
        image, _, depth = solids.render(solids.turned(about_y=-degrees))  # its right side comes into view
        with fixture.streaming(image, depth=depth, period=SLOWLY):
            page.wait_for_timeout(1000 * SLOWLY)
    with fixture.streaming(image, depth=depth, period=SLOWLY):
        expect(page.locator("#dial .seen").nth(at_first)).to_be_visible()
        look(page, "7-turning")
        sides = page.locator("#dial .seen").evaluate_all(
            "c => c.map(e => e.getBBox()).map(b => b.x + b.width / 2)"
        )
        assert max(sides) > 30 and np.mean(sides) > 0
        button(page, "Finish").click()
        expect(page.locator("#notice")).to_contain_text(re.compile(r"Learned 'carton' from \d+ frames"))
    expect(page.locator("#turning")).to_be_hidden()
    assert len(known(fixture)["carton"].example_ids) > 1


def test_it_says_what_is_missing_and_carries_on_when_that_is_back(harness, visit, tmp_path):
    start_node = partial(harness.start, "/shop", library=tmp_path / "shop.db")
    console = Console(harness, "/shop", address="127.0.0.2")
    page = visit(console.link.partition("?")[0], PHONE)
    look(page, "8-token")
    page.get_by_label("Token").fill(console.link.partition("=")[2])
    button(page, "Open").click()
    status, veil = page.locator("#status"), page.locator("#veil")
    expect(status).to_have_text("Waiting for the recogniser")
    assert "token" not in page.url

    shop = Fixture(harness, start_node(), "/shop/image")
    expect(veil).to_contain_text(re.compile("No camera.*/shop/image"))
    expect(page.locator("#library")).to_contain_text("Nothing is taught yet")
    look(page, "9-no-camera")

    shop.teach()
    shop.plug_in()
    frames = iter(FILM * 1000)
    camera = harness.node.create_timer(SLOWLY, lambda: shop.driver.send(next(frames)))
    expect(status).to_have_text("Live")
    expect(page.locator("#problems")).to_contain_text("No calibration")
    look(page, "10-no-calibration")

    shop.remote.process.kill()
    expect(veil).to_contain_text("The recogniser is gone")
    look(page, "11-gone")
    shop.remote = start_node()
    expect(status).to_have_text("Live")

    assert console.remote.stop() == 0
    expect(status).to_have_text("No connection")
    Console(
        harness, "/shop", address="127.0.0.2", port=console.port, env={"ROS_HOME": str(console.remote.home)}
    )
    expect(status).to_have_text("Live")

    button(page, "Delete all").click()
    expect(page.get_by_role("dialog")).to_contain_text("all 2 objects")
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.get_by_text("Nothing is taught yet")).to_be_visible()
    assert shop.remote.call("list_objects").objects == []
    harness.node.destroy_timer(camera)


def test_another_site_cannot_frame_it_show_its_pictures_or_call_it(console, fixture, browser, tmp_path):
    (tmp_path / "index.html").write_text(
        f'<iframe src="{console.link}"></iframe><img src="{console.link}api/example?name=box">'
    )
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, browser.new_context() as context:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        assert page.frames[1].locator("#stage").count() == 0
        assert page.evaluate("document.images[0].naturalWidth") == 0
        page.evaluate(
            """url => Promise.allSettled([{mode: "no-cors"}, {headers: {"Content-Type": "application/json"}}]
                .map(options => fetch(url, {method: "POST", body: '{"name": "box"}', ...options})))""",
            f"{console.link}api/forget",
        )
        site.shutdown()
    assert "box" in known(fixture)


def test_the_demo_serves_its_scene_until_ctrl_c(visit):
    tests = Path(scenes.__file__).parent
    domain = int(os.environ.get("ROS_DOMAIN_ID", 0)) + 1  # its node has the shared one's name
    env = {**os.environ, "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{tests}", "ROS_DOMAIN_ID": str(domain)}
    command = [sys.executable, tests.parent / "scripts/demo.py", "--console", "--port", "0"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            page = visit(next(line.split()[-1] for line in demo.stdout if "The console is at" in line))
            expect(page.locator("#in-view li").filter(has_text="astronaut")).to_be_visible()
            look(page, "12-demo")
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 130
