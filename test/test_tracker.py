"""Following objects through video."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest
from videos import Actor, Score, film, gliding

import scenes
from objrec_ros import Camera, Recognizer, Tracker
from objrec_ros.detection import Sighting
from objrec_ros.errors import BadInput
from objrec_ros.observation import Observation
from objrec_ros.tracking.smoothing import SmoothedPose

BOX, TIN = scenes.textured(1), scenes.textured(2)
SQUARE = scenes.textured(3, (200, 200))
EMPTY = scenes.photograph(scenes.clutter(0))
SCENE = scenes.showing(BOX)


@pytest.fixture(scope="module")
def recognizer():
    recognizer = Recognizer()
    recognizer.learn("box", BOX, width=0.2)
    recognizer.learn("tin", TIN)
    recognizer.learn("square", SQUARE, width=0.1)
    return recognizer


@pytest.fixture(scope="module")
def crowded():
    recognizer = Recognizer()
    for seed in range(40):
        recognizer.learn(f"thing{seed}", scenes.textured(seed, (120, 90)))
    return recognizer


def scored(recognizer, actors, frames):
    tracker, score = Tracker(recognizer), Score(actors)
    for stamp, image, truth in film(actors, frames):
        score.add(tracker.update(image, stamp), truth)
    return score


def posed(image, width, pose, seed, mask=None, noise=2.0):
    scene = scenes.paste(scenes.backdrop(), image, scenes.projection(image, width, pose), mask)
    return scenes.photograph(scene, seed, noise)


def test_drifting_copies_keep_their_ids_while_one_is_hidden(recognizer):
    lower = gliding(BOX, (150, 340), (150, 0))
    actors = [
        Actor("box", BOX, gliding(BOX, (150, 140), (150, 0))),
        Actor("box", BOX, lambda t: None if 0.65 < t < 0.72 else lower(t)),
    ]
    score = scored(recognizer, actors, 40)
    assert (score.reported, score.due, score.switches, score.false) == (78, 78, 0, 0)


def test_copies_keep_their_ids_through_a_crossing(recognizer):
    actors = [
        Actor("box", BOX, gliding(BOX, (130, 235), (300, 0), spin=20)),
        Actor("box", BOX, gliding(BOX, (510, 245), (-300, 0), spin=20)),
    ]
    score = scored(recognizer, actors, 40)
    assert score.reported >= 0.97 * score.due
    assert (score.switches, score.false) == (0, 0)


def test_an_id_survives_a_change_of_view_and_more_teaching():
    recognizer = Recognizer()
    recognizer.learn("box", BOX)
    tracker = Tracker(recognizer)
    (front,) = tracker.update(SCENE, 0.0)
    recognizer.learn("box", TIN)
    (again,) = tracker.update(SCENE, 0.03)
    (back,) = tracker.update(scenes.showing(TIN), 0.06)
    assert front.id == again.id == back.id > 0
    assert front.example_id != back.example_id


def test_a_lost_object_is_dropped_at_once_and_its_id_later(recognizer):
    tracker = Tracker(recognizer)
    for frame in range(5):
        (seen,) = tracker.update(SCENE, frame / 30)
    assert tracker.update(EMPTY, 0.2, min_probability=0.05) == []
    assert tracker.ids == {seen.id}
    for stamp in (0.5, 1.0, 1.5, 2.0):
        assert tracker.update(EMPTY, stamp) == []
    assert tracker.ids == set()
    assert tracker.update(SCENE, 2.5)[0].id != seen.id


@pytest.mark.parametrize("ahead", [False, True])
@pytest.mark.parametrize("seed", [0, 17, 39])
def test_a_newcomer_is_reported_within_a_third_of_a_second(crowded, seed, ahead):
    tracker, shown = Tracker(crowded), scenes.showing(scenes.textured(seed, (120, 90)))
    tracker.update(EMPTY, 0.0)
    for frame in range(1, 9):
        if ahead:
            tracker.look_ahead()
        found = tracker.update(shown, frame / 30)
    assert [detection.name for detection in found] == [f"thing{seed}"]


def test_looking_ahead_takes_the_search_out_of_update(crowded, monkeypatch):
    tracker, shown = Tracker(crowded), scenes.showing(scenes.textured(5, (120, 90)))
    tracker.look_ahead()  # before any frame, there is nothing to do
    (first,) = tracker.update(shown, 0.0)
    tracker.update(shown, 1 / 30)
    searches, find = [], Observation.find
    monkeypatch.setattr(Observation, "find", lambda *arguments: searches.append(1) or find(*arguments))
    for frame in range(2, 14):
        tracker.look_ahead()
        before = len(searches)
        assert [detection.id for detection in tracker.update(shown, frame / 30)] == [first.id]
        assert len(searches) == before
    assert len(searches) >= 2


def test_slow_frames_are_searched_in_full_and_keep_ids(crowded):
    tracker, thing = Tracker(crowded), scenes.textured(33, (120, 90))
    tracker.update(EMPTY, 0.0)
    (first,) = tracker.update(scenes.showing(thing), 2.0)
    (second,) = tracker.update(scenes.showing(thing, centre=(450, 300)), 4.0)
    assert first.id == second.id


def test_an_object_just_taught_is_searched_first_and_a_forgotten_one_is_gone(crowded):
    tracker = Tracker(crowded)
    tracker.update(scenes.showing(SQUARE), 0.0)
    crowded.learn("square", SQUARE)
    assert [detection.name for detection in tracker.update(scenes.showing(SQUARE), 0.001)] == ["square"]
    crowded.forget("square")
    assert tracker.update(scenes.showing(SQUARE), 0.002) == []


def test_only_holds_for_objects_that_are_already_followed(recognizer):
    tracker = Tracker(recognizer)
    assert tracker.update(SCENE, 0.0)
    assert tracker.update(SCENE, 0.01, only=["tin", "not yet taught"]) == []
    assert tracker.update(SCENE, 0.02, only="box")


@pytest.mark.parametrize(
    ("image", "stamp", "camera"),
    [
        (SCENE, 100.0, scenes.CAMERA),
        (cv2.resize(SCENE, (480, 360)), 110.03, scenes.CAMERA),
        (SCENE, 110.03, Camera.from_fov(50, scenes.VGA)),
    ],
    ids=["time", "resolution", "calibration"],
)
def test_another_stream_starts_afresh(recognizer, image, stamp, camera):
    tracker = Tracker(recognizer)
    (before,) = tracker.update(SCENE, 110.0, scenes.CAMERA)
    (after,) = tracker.update(image, stamp, camera)
    assert tracker.ids == {after.id} != {before.id}
    assert after.pose == pytest.approx(recognizer.recognize(image, camera)[0].pose)


@pytest.mark.parametrize("bad", [{"stamp": np.nan}, {"min_probability": 2}, {"image": None}])
def test_a_bad_call_is_refused_and_loses_no_track(recognizer, bad):
    tracker = Tracker(recognizer)
    (before,) = tracker.update(SCENE, 0.0)
    with pytest.raises(BadInput):
        tracker.update(**{"image": SCENE, "stamp": 0.03} | bad)
    assert tracker.update(SCENE, 0.06)[0].id == before.id


def test_a_still_scene_is_one_proof_and_its_pose_is_steadied(recognizer):
    truth, tracker = scenes.pose((0.05, 0, 1.0), (10, 25, 0)), Tracker(recognizer)
    frames = [posed(BOX, 0.2, truth, seed, noise=10) for seed in range(30)]
    alone = [recognizer.recognize(frame, scenes.CAMERA)[0] for frame in frames]
    tracked = [tracker.update(frame, i / 30, scenes.CAMERA)[0] for i, frame in enumerate(frames)]

    def jitter(detections):
        return np.mean([scenes.pose_error(a.pose, b.pose) for a, b in pairwise(detections)], axis=0)

    assert (jitter(tracked) < 0.4 * jitter(alone)).all()
    assert tracked[-1].log_odds < max(detection.log_odds for detection in alone) + 2
    assert tracked[-1].covariance.trace() > 0.5 * min(detection.covariance.trace() for detection in alone)


@pytest.mark.parametrize("step", [0.0003, 0.01])
def test_a_pose_does_not_trail_an_object_that_starts_to_move(recognizer, step):
    tracker = Tracker(recognizer)
    for frame in range(16):
        moves = max(frame - 4, 0)
        truth = scenes.pose((moves * step, 0, 0.5), (0, 20, 200 * moves * step))
        (seen,) = tracker.update(posed(BOX, 0.2, truth, frame), frame / 30, scenes.CAMERA)
        metres, degrees = scenes.pose_error(seen.pose, truth)
        assert metres < 0.002
        assert degrees < 0.6


def test_a_far_square_does_not_alternate_between_its_mirror_poses():
    square, recognizer = scenes.textured(4, (48, 48)), Recognizer()
    recognizer.learn("square", square, width=0.1)
    tracker, rng, tilts = Tracker(recognizer), np.random.default_rng(0), []
    # It comes from near, as so few pixels can be followed but hardly found.
    for frame, distance in enumerate([*np.linspace(1, 2, 15), *[2] * 100]):
        truth = scenes.pose((*rng.normal(0, 0.002, 2), distance), (0, 20, 0))
        (seen,) = tracker.update(posed(square, 0.1, truth, frame, noise=12), frame / 30, scenes.CAMERA)
        tilts.append(seen.pose[0, 2])
    assert np.sqrt(seen.covariance[4, 4]) > np.radians(15)  # the doubt is still reported
    assert np.count_nonzero(np.diff(np.sign(tilts))) <= 1


def test_a_near_square_gets_the_right_mirror_pose(recognizer):
    tracker = Tracker(recognizer)
    for frame, degrees in enumerate([-20, -20, 20, 20]):
        truth = scenes.pose((0, 0, 0.4), (0, degrees, 0))
        (seen,) = tracker.update(posed(SQUARE, 0.1, truth, frame), frame / 30, scenes.CAMERA)
        assert scenes.pose_error(seen.pose, truth)[1] < 2


def test_a_wrong_mirror_pose_is_given_up_once_the_evidence_is_clear(recognizer):
    right, wrong = (scenes.pose((0, 0, 0.4), (0, degrees, 0)) for degrees in (20, -20))
    observation = recognizer.observe(posed(SQUARE, 0.1, right, 0), scenes.CAMERA, None)
    (real,) = observation.sightings(observation.find(None, (), 0.5), 0.5)
    steady, covariance = SmoothedPose(), real.detection.covariance

    def is_right(weight):
        poses = [(weight, right, covariance), (1 - weight, wrong, covariance)]
        poses.sort(key=lambda candidate: -candidate[0])
        sighting = Sighting(real.match, replace(real.detection, pose=poses[0][1]), tuple(poses))
        return scenes.pose_error(steady.smoothed(sighting, 1 / 30).pose, right)[1] < 1

    assert not any(is_right(weight) for weight in [0.3, 0.8, 0.6, 0.6] * 25)
    assert [is_right(0.99) for _ in range(3)] == [False, True, True]


def symmetric(shape):
    mask = np.zeros((200, 200), np.uint8)
    if shape == "round":
        cv2.circle(mask, (100, 100), 80, 255, -1)
    else:
        cv2.rectangle(mask, (15, 55), (185, 145), 255, -1)
    cv2.circle(mask, (100, 100), 25, 0, -1)
    return cv2.GaussianBlur(
        np.where(mask[..., None], np.uint8([120, 50, 30]), np.uint8(205)), (0, 0), 0.7
    ), mask


@pytest.mark.parametrize(("shape", "followed"), [("round", 0), ("oblong", 1)])
def test_a_round_object_does_not_spin_and_an_oblong_one_turns_without_flipping(shape, followed):
    (image, mask), recognizer = symmetric(shape), Recognizer()
    recognizer.learn("part", image, mask=mask, width=0.2 * cv2.boundingRect(mask)[2] / 200)
    tracker, turns = Tracker(recognizer), []
    for frame in range(30):
        truth = scenes.pose((0.002 * frame, 0, 0.6), (0, 0, 2 * frame))
        (seen,) = tracker.update(posed(image, 0.2, truth, frame, mask), frame / 30, scenes.CAMERA)
        turns.append(np.arctan2(-seen.pose[1, 0], seen.pose[0, 0]))
    assert np.degrees(np.unwrap(turns) - turns[0]) == pytest.approx(followed * 2 * np.arange(30), abs=2)
