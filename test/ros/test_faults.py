"""A node whose frames fail or hang on request, and which lacks cv_bridge."""

import os
from pathlib import Path

import pytest

from fixture import CARD, POSE, SCENE, Fixture, at, has_box
from harness import capture, wait_for


@pytest.fixture(scope="module")
def fixture(harness):
    path = f"{Path(__file__).with_name('faults')}{os.pathsep}{os.environ['PYTHONPATH']}"
    fixture = Fixture(
        harness,
        harness.start("/frail", env={"PYTHONPATH": path, "FAULTS": str(harness.folder)}),
        "/frail/image",
    )
    fixture.teach()
    fixture.plug_in()
    fixture.show(SCENE, at(POSE))
    return fixture


def test_without_cv_bridge_only_the_pictures_are_missing(fixture):
    assert fixture.call("learn", name="card", capture=capture(CARD), dry_run=True).success
    fixture.says("pictures", "cv_bridge")
    assert at(POSE)(fixture.show(SCENE))


def test_an_error_in_one_frame_is_reported_and_the_next_is_processed(fixture, harness):
    (harness.folder / "fail").touch()
    fixture.driver.send(SCENE)
    fixture.says("recognition", "ZeroDivisionError: on purpose")
    (harness.folder / "fail").unlink()
    assert has_box(fixture.result_of(fixture.driver.send(SCENE)))
    assert "Traceback" in fixture.remote.log


def test_slow_recognition_skips_to_the_newest_frame_and_blocks_no_call(fixture, harness):
    fixture.show(SCENE)
    (harness.folder / "hang").touch()
    fixture.results.clear()
    slow = fixture.driver.send(SCENE)
    wait_for((harness.folder / "hanging").exists)
    for _ in range(3):
        received = fixture.counts()["received"]
        newest = fixture.driver.send(SCENE)
        wait_for(lambda received=received: fixture.counts()["received"] > received)
    assert has_box(fixture.call("recognize", capture=capture(SCENE)).result)
    skipped = fixture.counts()["skipped"]
    (harness.folder / "hang").unlink()
    fixture.result_of(newest)
    assert [result.header for result in fixture.results] == [slow, newest]
    wait_for(lambda: fixture.counts()["skipped"] > skipped)
