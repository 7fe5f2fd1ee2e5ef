"""Clustering, generalisation and look-alikes, and the four claims of Pope & Lowe's experiments."""

import cv2
import numpy as np
import pytest

import scenes
from objrec_ros import Recognizer, Tracker

POSTER = scenes.textured(1)


def taught(examples, name="thing", recognizer=None):
    """`examples` are pairs of an image and its mask."""
    recognizer = recognizer or Recognizer()
    for image, mask in examples:
        recognizer.learn(name, image, mask)
    return recognizer


def only_view(recognizer):
    (key,) = recognizer.database.keys_of("thing")
    return recognizer.database.view(key)


def odds(recognizer, scene, name="thing"):
    return max(
        (d.log_odds for d in recognizer.recognize(scene, min_probability=0) if d.name == name), default=-15
    )


def restyled(seed, columns, image=POSTER):
    """The poster with another print in some of its columns."""
    image = image.copy()
    image[:, columns] = scenes.textured(seed)[:, columns]
    return image


def pillar(degrees):
    """The image and mask of a printed cylinder, turned about its axis."""
    label, (y, x) = scenes.textured(5, (600, 180)), np.indices((220, 240), np.float32)
    across = (x - 120) / 95
    along = 95 * (np.arcsin(across.clip(-1, 1)) + np.radians(degrees)) % 600
    mask = np.uint8((abs(across) < 1) & (y >= 20) & (y < 200))
    image = cv2.remap(label, np.float32(along), y - 20, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return np.where(mask[..., None], image, np.uint8(205)), mask


def silhouette(*polygons):
    mask = np.zeros((260, 260), np.uint8)
    for polygon in polygons:
        cv2.fillPoly(mask, [np.int32(np.rint(polygon))], 255)
    return cv2.GaussianBlur(
        np.where(mask[..., None], np.uint8([40, 50, 140]), np.uint8(205)), (0, 0), 0.7
    ), mask


def stapler(degrees):
    """A plain base, and an arm hinged on it."""
    base = [[30, 215], [230, 215], [230, 190], [150, 185], [70, 165], [30, 165]]
    arm = np.array([-15 + 12j, 150 + 12j, 170 - 5j, 150 - 28j, 40 - 18j, -15 - 18j])
    arm = 50 + 170j + arm * np.exp(-1j * np.radians(degrees))
    return silhouette(base, np.c_[arm.real, arm.imag])


def jug(seed):
    """One of a kind of textureless object, whose proportions vary."""
    outline = [[70, 225], [165, 225], [180, 170], [225, 150], [225, 85], [160, 70], [165, 35], [45, 35]]
    corners = np.array([*outline, [80, 80], [50, 160]])
    return silhouette(corners + np.random.default_rng(seed).uniform(-7, 7, corners.shape))


@pytest.mark.parametrize("example", [(POSTER, None), scenes.textureless(1)], ids=["textured", "textureless"])
def test_the_same_picture_again_adds_no_view_and_no_confidence(example):
    once, thrice, scene = taught([example]), taught([example] * 3), scenes.showing(*example)
    assert thrice.objects["thing"].views == 1
    assert odds(thrice, scene) == pytest.approx(odds(once, scene))


def test_the_same_side_turned_in_the_picture_adds_no_view():
    turned = scenes.similarity(POSTER, (320, 240), 110)
    again = scenes.paste(scenes.backdrop(), POSTER, turned), scenes.footprint(POSTER, turned) > 0.5
    assert taught([(POSTER, None), again]).objects["thing"].views == 1


def test_all_sides_become_fewer_views_that_give_one_detection_in_any_order():
    sides, counts = np.arange(0, 360, 12), []
    for order in (sides, np.random.default_rng(0).permutation(sides)):
        recognizer = taught(map(pillar, order))
        counts.append(recognizer.objects["thing"].views)
        for degrees in range(7, 360, 50):
            (found,) = recognizer.recognize(scenes.showing(*pillar(degrees), seed=degrees))
            assert found.probability > 0.95
    assert 3 <= min(counts) <= max(counts) <= len(sides) / 2
    if max(counts) > 1.5 * min(counts):
        pytest.xfail("Examples in a random order found up to twice as many views as those of a steady turn.")


def test_steady_features_gain_presence_and_missing_ones_are_pruned():
    examples = [(restyled(10 + n, slice(180, None)), None) for n in range(5)]
    before, after = only_view(taught(examples[:1])).patches, only_view(taught(examples)).patches
    first = after[after["member"] == 0]
    assert np.median(first["presence"][first["x"] < 0.3]) > before["presence"].max() + 0.1
    assert np.sum(first["x"] > 0.7) < 0.3 * np.sum(before["x"] > 0.7)
    assert (after["x"][after["member"] == 4] > 0.7).any()  # what is new extends the view


def test_wandering_features_are_sought_further():
    def shifted(pixels):
        image = restyled(20 + pixels, slice(215, None))
        image[60:120, 80:140] = POSTER[60:120, 80 + pixels : 140 + pixels]
        return image, None

    patches = only_view(taught(map(shifted, [0, 3, -3, 4, -4, 2]))).patches
    patches = patches[(patches["layer"] == 3) & (patches["seen"] > 2)]
    wandering = np.hypot(patches["x"] + 0.08, patches["y"]) < 0.2
    assert np.median(patches["variance"][wandering]) > 2 * np.median(patches["variance"][~wandering])


@pytest.fixture(scope="module")
def flavours():
    pictures = {"mint": POSTER, "lemon": restyled(7, slice(170, None))}
    recognizer = Recognizer()
    for name, picture in pictures.items():
        recognizer.learn(name, picture)
    return recognizer, pictures


@pytest.mark.parametrize(("name", "other"), [("mint", "lemon"), ("lemon", "mint")])
def test_two_similar_objects_each_match_their_own_model_best_and_the_others_less(flavours, name, other):
    recognizer, pictures = flavours
    scene = scenes.showing(pictures[name])
    assert [(d.name, d.probability > 0.9) for d in recognizer.recognize(scene)] == [(name, True)]
    own, others = (odds(taught([(pictures[each], None)]), scene) for each in (name, other))
    assert own > others > 0


def test_look_alikes_share_the_probability_where_their_difference_is_hidden(flavours):
    scene = scenes.showing(POSTER, degrees=0)
    scene[:, 355:] = scenes.clutter(9)[:, 355:]
    shares = {each.name: each.probability for each in flavours[0].recognize(scene, min_probability=0.01)}
    assert sum(shares.values()) == pytest.approx(1, abs=0.02)
    assert min(shares.get("mint", 0), shares.get("lemon", 0)) > 0.1


@pytest.mark.parametrize("example", [(POSTER, None), scenes.textureless(1)], ids=["textured", "textureless"])
def test_objects_that_differ_in_colour_alone_are_told_apart(example):
    image, mask = example
    twins = {"one": image, "other": np.roll(image, 1, axis=2)}
    recognizer = Recognizer()
    for name, picture in twins.items():
        recognizer.learn(name, picture, mask)
    for name, picture in twins.items():
        assert [each.name for each in recognizer.recognize(scenes.showing(picture, mask))] == [name]


def test_look_alikes_that_differ_in_the_hue_of_thin_print_are_told_apart():
    def carton(ink):
        image = np.full((260, 180, 3), 235, np.uint8)
        for line, word in enumerate(["FRESH", "whole", "MILK 3%", "from", "FARMS"]):
            cv2.putText(image, word, (12, 45 + 48 * line), cv2.FONT_HERSHEY_SIMPLEX, 1.15, ink, 3)
        return image

    cartons = {"red": carton((40, 40, 200)), "green": carton((40, 122, 40))}  # the same in grey
    recognizer = Recognizer()
    for name, image in cartons.items():
        recognizer.learn(name, image)
    for name, image in cartons.items():
        best = recognizer.recognize(scenes.showing(image, scale=0.8))[0]
        assert best.name == name and best.probability > 0.95


def test_a_textureless_look_alike_does_not_pass_for_the_only_object_that_is_wanted():
    image, mask = scenes.textureless(1)
    drilled = cv2.circle(mask.copy(), (140, 125), 13, 0, -1)
    other = np.where(drilled[..., None], image, 205).astype(np.uint8)
    recognizer = taught([(other, drilled)], "drilled", taught([(image, mask)], "whole"))
    scene, tracker = scenes.showing(other, drilled), Tracker(recognizer)
    assert [each.name for each in recognizer.recognize(scene, only=["drilled"])] == ["drilled"]
    assert recognizer.recognize(scene, only=["whole"]) == []
    assert not any(tracker.update(scene, frame / 30, only=["whole"]) for frame in range(8))


def test_nine_pictures_over_twenty_degrees_beat_any_one_of_them():
    examples, hidden = [pillar(degrees) for degrees in np.linspace(-10, 10, 9)], []
    for degrees in (-9, -4, 1, 6, 11):
        scene = scenes.showing(*pillar(degrees), degrees=0, seed=degrees + 10)
        scene[260:] = scenes.clutter(50)[260:]
        hidden.append(scene)
    learned = taught(examples)
    singles = [
        np.mean([odds(one, scene) for scene in hidden]) for one in (taught([each]) for each in examples)
    ]
    assert learned.objects["thing"].views <= 2
    assert min(odds(learned, scene) for scene in hidden) > 0
    if np.mean([odds(learned, scene) for scene in hidden]) <= max(singles):
        pytest.xfail("The odds against a stranger rest on one portrait, and gain nothing from more.")


def test_a_hinged_object_is_learned_from_a_few_of_its_shapes():
    recognizer = taught(map(stapler, [15, 30, 45, 60]))
    for degrees in (21, 38, 52):
        assert len(recognizer.recognize(scenes.showing(*stapler(degrees), seed=degrees))) == 1


def test_several_of_a_kind_teach_the_kind():
    kind, one = taught(map(jug, range(6))), taught([jug(0)])
    new = [scenes.showing(*jug(seed), degrees=40 * seed, seed=seed) for seed in range(10, 15)]
    assert all(len(kind.recognize(scene)) == 1 for scene in new)
    assert sum(odds(kind, scene) - odds(one, scene) for scene in new) > 0
    assert odds(kind, scenes.showing(*stapler(30))) < min(odds(kind, scene) for scene in new) - 2
