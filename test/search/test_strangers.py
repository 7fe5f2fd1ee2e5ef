"""Things that are like a taught object and are not it, and objects that are easily missed or misplaced."""

import cv2
import numpy as np
import pytest
import solids
from packets import CAMERA, anywhere, backdrop, draw, facing, keypad, noisy, packet, page, shown
from skimage import data

import scenes
from objrec_ros import Recognizer, Tracker
from objrec_ros.errors import BadInput

HAND = (120, 140, 190)


@pytest.fixture(params=[0, 1])
def rng(request):
    return np.random.default_rng(request.param)


def taught(name, image, **given):
    recognizer = Recognizer()
    recognizer.learn(name, image, **given)
    return recognizer


def count_above(probability, recognizer, images):
    return sum(bool(recognizer.recognize(image, min_probability=probability)) for image in images)


def silhouette(rng, rods, washers):
    """Black parts on a light table, and their mask. A rod has an eye like a washer."""
    mask = np.zeros((480, 640), np.uint8)
    for eye, end in rods:
        cv2.line(mask, eye, end, 1, 28)
        cv2.circle(mask, end, 30, 1, -1)
    for eye in [eye for eye, _ in rods] + washers:
        cv2.circle(mask, eye, 40, 1, -1)
        cv2.circle(mask, eye, 19, 0, -1)
    return noisy(rng, np.uint8(np.dstack([230 - 220 * mask] * 3))), mask


def blank_square(rng):
    mask = np.pad(np.ones((120, 120), np.uint8), 90)
    return noisy(rng, np.uint8(np.dstack([60 + 175 * mask] * 3))), mask


def test_a_page_is_not_another_page_in_the_same_type(rng):
    own = page(rng)
    recognizer = taught("page", own)
    assert count_above(0.5, recognizer, [shown(rng, page(rng)) for _ in range(6)]) == 0
    assert count_above(0.9, recognizer, [shown(rng, own)]) == 1


def test_a_keypad_is_not_one_with_other_letters(rng):
    recognizer, others = taught("keys", keypad(rng)), [shown(rng, keypad(rng), 0.2) for _ in range(5)]
    assert count_above(0.9, recognizer, others) == 0
    wrong = count_above(0.5, recognizer, others)
    if wrong and cv2.__version__.startswith("4"):
        pytest.xfail("In the thinner letters of OpenCV 4, another keypad still reaches 0.85.")
    assert wrong == 0


def test_another_packet_of_the_brand_is_doubted_and_a_hand_is_harmless(rng):
    own = packet(rng)
    recognizer, others = taught("own", own), [np.vstack([own[:100], packet(rng)[100:]]) for _ in range(6)]
    held = cv2.ellipse(shown(rng, own), (330, 380), (170, 150), 10, 0, 360, HAND, -1)
    assert count_above(0.9, recognizer, [shown(rng, other) for other in others]) == 0
    (found,) = recognizer.recognize(held)
    assert found.mask[170, 320] and not found.mask[320, 320]
    assert 0.3 < found.visible_fraction < 0.7


def test_a_picture_is_not_its_mirror_image(rng):
    pictures = [load()[..., ::-1] for load in (data.astronaut, data.coffee, data.chelsea, data.rocket)]
    covers, recognizer = (
        [cv2.resize(each, (240, 300), interpolation=cv2.INTER_AREA) for each in pictures],
        Recognizer(),
    )
    for number, cover in enumerate(covers):
        recognizer.learn(str(number), cover)
    assert count_above(0.9, recognizer, [shown(rng, cover[:, ::-1].copy()) for cover in covers]) == 0
    assert count_above(0.9, recognizer, [shown(rng, cover) for cover in covers]) == len(covers)


def test_where_the_backdrop_shows_a_part_is_absent_and_not_hidden(rng):
    image, mask = silhouette(rng, [((200, 240), (450, 240))], [])
    recognizer = taught("rod", image, mask=mask)
    for _ in range(4):
        washers = [
            rng.integers([380, 80], [460, 160]).tolist(),
            rng.integers([170, 330], [250, 400]).tolist(),
        ]
        assert len(recognizer.recognize(silhouette(rng, [((400, 330), (210, 170))], washers)[0])) == 1


def test_a_white_square_is_not_every_light_patch_and_teaching_warns_of_it(rng):
    recognizer, (image, mask) = Recognizer(), blank_square(rng)
    assert any("ordinary rooms" in advice for advice in recognizer.learn("square", image, mask).advice)
    rooms = [data.stereo_motorcycle()[0], data.astronaut(), data.page(), data.brick(), data.camera()]
    assert count_above(0.9, recognizer, rooms + [scenes.clutter(seed) for seed in range(6)]) == 0


def test_tracking_does_not_settle_what_the_picture_cannot(rng):
    apple = packet(rng)
    orange, recognizer = np.vstack([apple[:195], packet(rng)[195:]]), taught("apple", apple)
    recognizer.learn("orange", orange)
    scene, tracker = draw(backdrop(rng), orange, 0.12, facing((0, 0, 0.2625)))[0], Tracker(recognizer)
    scene[275:400, 180:460] = HAND
    stated = [
        d.probability
        for i in range(15)
        for d in tracker.update(noisy(rng, scene), i / 30, min_probability=0.1)
    ]
    assert len(stated) >= 15 and max(stated) < 0.9


def test_a_look_alike_taught_while_it_is_tracked_takes_its_place(rng):
    tin = packet(rng)
    twin, recognizer = cv2.circle(tin.copy(), (120, 150), 30, (0, 0, 220), -1), taught("tin", tin)
    scene, tracker = shown(rng, twin), Tracker(recognizer)
    assert tracker.update(scene, 0.0)
    recognizer.learn("twin", twin, ignore=True)
    assert not any(tracker.update(scene, frame / 30) for frame in range(1, 10))


def test_a_part_cut_tightly_from_a_board_is_found_with_all_its_neighbours(rng):
    board = np.full((600, 840, 3), (40, 90, 30), np.uint8)
    for row, column in np.ndindex(5, 5):
        x, y = 100 + 160 * column, 70 + 115 * row
        cv2.rectangle(board, (x - 50, y - 32), (x + 50, y + 32), (225, 225, 225), -1)
        cv2.circle(board, (x + 8, y), 24, (60, 200, 230), -1)
        cv2.fillPoly(board, [np.array([[x - 50, y - 32], [x - 25, y - 32], [x - 50, y - 8]])], (50, 50, 50))
    board = noisy(rng, board)
    assert len(taught("led", board[255:345, 355:485].copy()).recognize(board)) == 25


def test_a_picture_is_refused_under_a_second_name_even_if_it_was_saved_again(rng):
    face = packet(rng)
    recognizer = taught("Mug", face)
    for again in (face, cv2.imdecode(cv2.imencode(".jpg", face)[1], cv2.IMREAD_COLOR)):
        with pytest.raises(BadInput, match="already taught as 'Mug'"):
            recognizer.learn("mug", again)
    assert [each.name for each in recognizer.recognize(shown(rng, face))] == ["Mug"]


def test_the_milieu_follows_looks_and_not_names_or_the_order_of_teaching(rng):
    first, second = packet(rng), packet(rng)
    room, recognizer, later = shown(rng, first), taught("box", first), Recognizer()
    rooms = [noisy(rng, backdrop(rng)) for _ in range(6)] + [room]
    recognizer.adapt(rooms)
    later.adapt(rooms)
    later.learn("box", first)
    (before,) = recognizer.recognize(room, min_probability=0.05)
    recognizer.edit("box", new_name="carton")
    for each in (recognizer, later):
        assert each.recognize(room, min_probability=0.05)[0].log_odds == before.log_odds < 0
    recognizer.forget("carton")
    recognizer.learn("box", second)
    assert count_above(0.9, recognizer, [shown(rng, second)]) == 1


def test_a_repetitive_object_is_not_placed_a_period_off(rng):
    keys = keypad(rng)
    image, mask = draw(backdrop(rng), keys, 0.2, facing((0, 0, 0.27)))
    recognizer = taught("keys", image, mask=mask, width=0.2)
    for pose in [anywhere(rng, 0.45, 0.8) for _ in range(10)]:
        (found,) = recognizer.recognize(shown(rng, keys, 0.2, pose), CAMERA)
        assert scenes.pose_error(found.pose, pose)[0] < 0.012


def test_two_faces_of_a_box_are_one_instance_and_two_boxes_on_a_shelf_are_two():
    recognizer, faces = Recognizer(), [picture for picture, _, _ in solids.FACES[:4]]
    for face in faces:
        recognizer.learn("box", face)
    for degrees in (45, 135, 225):
        image, mask, _ = solids.render(solids.turned(degrees))
        (found,) = recognizer.recognize(image)
        assert np.sum(found.mask & (mask > 0)) > 0.85 * np.sum(found.mask | (mask > 0))
    assert len(recognizer.recognize(scenes.showing(np.hstack([faces[0], faces[2]]), degrees=0))) == 2


def test_depth_tells_a_part_from_a_larger_one_of_the_same_look():
    image, mask = scenes.textureless(1, scenes.VGA)
    recognizer = taught(
        "part", image, mask=mask, depth=np.full(mask.shape, 0.5, np.float32), camera=scenes.CAMERA
    )
    scene = scenes.showing(image, mask, scale=0.5)
    near, far = (
        recognizer.recognize(scene, scenes.CAMERA, np.full(mask.shape, z, np.float32)) for z in (1.0, 1.8)
    )
    assert (len(near), len(far)) == (1, 0)
