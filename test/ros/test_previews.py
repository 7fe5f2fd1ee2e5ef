"""Teaching by a click, teaching just what a dry run showed, and getting the pictures back."""

import numpy as np
from geometry_msgs.msg import Point
from sensor_msgs.msg import RegionOfInterest

import scenes
from fixture import BOX, EMPTY, names
from harness import capture
from objrec_ros.frames.encodings import decode_image, decode_mask

TIN = scenes.textured(11, (160, 120))
LEFT, RIGHT = (scenes.similarity(TIN, (x, 300)) for x in (140, 500))
TABLE = scenes.photograph(scenes.paste(scenes.paste(scenes.backdrop(), TIN, LEFT), TIN[::-1], RIGHT))


def overlap(reply, placed):
    found, truth = decode_mask(reply.mask) > 0, scenes.footprint(TIN, placed) > 0.5
    return (found & truth).sum() / (found | truth).sum()


def test_a_dry_run_is_taught_as_it_was_shown_though_the_camera_has_moved_on(fixture):
    with fixture.streaming(TABLE):
        first = fixture.call("learn", name="tin", point=Point(x=140.0, y=300.0), dry_run=True)
    assert first.success and 0.6 < first.certainty <= 1
    shown = fixture.call("get_picture", preview_id=first.preview_id)
    assert np.array_equal(decode_image(shown.image), TABLE) and overlap(shown, LEFT) > 0.9

    fixture.show(EMPTY)
    box = RegionOfInterest(x_offset=400, y_offset=220, width=200, height=160)
    second = fixture.call("learn", name="tin", preview_id=first.preview_id, roi=box, dry_run=True)
    assert overlap(fixture.call("get_picture", preview_id=second.preview_id), RIGHT) > 0.9

    taught = fixture.call("learn", name="tin", preview_id=first.preview_id, width=0.1)
    assert (taught.outline, taught.certainty, taught.preview_id) == (first.outline, first.certainty, 0)
    assert abs(taught.object.box_size.x - 0.1) < 0.005
    stored = fixture.call("get_picture", name="tin", example_id=taught.example_id)
    roi = stored.roi
    window = np.s_[roi.y_offset : roi.y_offset + roi.height, roi.x_offset : roi.x_offset + roi.width]
    assert np.array_equal(decode_image(stored.image), TABLE[window])
    assert np.array_equal(decode_mask(stored.mask), decode_mask(shown.mask)[window])


def test_a_stored_picture_is_shrunk_on_request_and_a_missing_one_is_refused(fixture):
    small = fixture.call("get_picture", name="box", max_size=60)
    assert decode_image(small.image).shape == (45, 60, 3) and decode_mask(small.mask).all()
    assert (small.roi.height, small.roi.width) == BOX.shape[:2]
    [of_card] = next(o.example_ids for o in fixture.call("list_objects").objects if o.name == "card")
    for reason, fields in {
        "nobody": {"name": "nobody"},
        "no example": {"name": "box", "example_id": of_card},
        "preview is gone": {"preview_id": 2**32 - 1},
    }.items():
        reply = fixture.call("get_picture", **fields)
        assert not reply.success and reason in reply.message


def test_an_ignored_thing_is_listed_as_such_and_never_reported(fixture):
    assert fixture.call("learn", name="not box", capture=capture(TIN), ignore=True).object.ignored
    assert names(fixture.call("recognize", capture=capture(TABLE)).result) == []
    assert not fixture.call("learn", name="box", capture=capture(TIN), ignore=True).success
