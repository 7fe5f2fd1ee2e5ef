"""The action that waits for objects."""

from functools import partial

import pytest
from action_msgs.msg import GoalStatus

import scenes
from fixture import CARD_SCENE, EMPTY, POSE, SCENE, at, names, scene
from harness import wait_for
from objrec_ros.action import FindObjects


@pytest.fixture
def find(fixture):
    return partial(fixture.start, FindObjects, "find_objects", timeout=30.0, steady_time=0.2)


def says(goal, words):
    return wait_for(lambda: goal.feedback and words in goal.feedback[-1].message)


def test_a_goal_waits_until_its_object_has_come_and_holds_still(fixture, find):
    fixture.set(enabled=False, only="card")
    goal = find(names=["box"])
    with fixture.streaming(EMPTY):
        says(goal, "'box' is not seen")
    assert goal.feedback[-1].missing == ["box"]
    with fixture.streaming(*(scene(scenes.pose((x, 0, 0.5), (10, 20, 30))) for x in (0, 0.015, 0.03, 0.045))):
        says(goal, "'box' is moving")
    with fixture.streaming(SCENE):
        end = goal.outcome()
    assert end.status == GoalStatus.STATUS_SUCCEEDED and at(POSE)(end.result.result)


def test_a_name_given_twice_waits_for_two_copies(fixture, find):
    goal = find(names=["box", "box"])
    with fixture.streaming(SCENE):
        wait_for(lambda: goal.feedback and goal.feedback[-1].missing == ["box"])
    with fixture.streaming(scene(*(scenes.pose((x, 0, 0.5), (10, 20, 0)) for x in (-0.15, 0.15)))):
        assert names(goal.outcome().result.result) == ["box", "box"]


def test_without_tolerances_or_names_anything_seen_will_do(fixture, find):
    with fixture.streaming(CARD_SCENE):
        end = find(position_tolerance=0.0, angle_tolerance=0.0).outcome()
    assert end.result.success and names(end.result.result) == ["card"]


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        ({"names": ["box"], "position_tolerance": 1e-6}, "position_tolerance"),
        ({"names": ["box"], "angle_tolerance": 1e-6}, "angle_tolerance"),
        ({"names": ["teapot"]}, "teapot"),
        ({"timeout": float("nan")}, "timeout"),
    ],
)
def test_a_goal_that_cannot_be_met_is_aborted_with_the_reason(fixture, find, goal, reason):
    with fixture.streaming(SCENE):
        end = find(**{"timeout": 1.5, **goal}).outcome()
    assert (end.status, end.result.result.detections) == (GoalStatus.STATUS_ABORTED, [])
    assert reason in end.result.message


def test_a_goal_can_be_cancelled(fixture, find):
    with fixture.streaming(SCENE):
        goal = find(names=["card"], timeout=float("inf"))
        says(goal, "not seen")
        goal.cancel()
        end = goal.outcome()
    assert (end.status, end.result.success) == (GoalStatus.STATUS_CANCELED, False)
