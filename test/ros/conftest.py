"""Nodes for the tests that talk over DDS. Starting one takes seconds, so most tests share one."""

from dataclasses import fields
from importlib.util import find_spec

import pytest

if find_spec("rclpy") is None:
    collect_ignore_glob = ["test_*.py"]
else:
    from fixture import WITH_TF2, Fixture
    from harness import Harness
    from objrec_ros.node.parameters import Settings

    DEFAULTS = {each.name: each.default for each in fields(Settings) if not each.metadata["read_only"]}


@pytest.fixture(scope="module")
def harness():
    """Whatever a test file starts or subscribes to ends with that file."""
    with Harness() as harness:
        yield harness


@pytest.fixture(scope="session")
def shared_node():
    """The installed node with no arguments and no display, taught `box` and `card`."""
    with Harness() as harness:
        fixture = Fixture(harness, harness.start(env={"DISPLAY": "", **WITH_TF2}), "/image")
        fixture.teach()
        yield fixture
        assert fixture.remote.stop() == 0
        assert "Traceback" not in fixture.remote.log


@pytest.fixture
def fixture(shared_node):
    """The shared node before a reliable camera. Parameters and objects are put back afterwards."""
    fixture, node = shared_node, shared_node.harness.node
    subscriptions = list(node.subscriptions)
    fixture.plug_in()
    yield fixture
    fixture.unplug()
    for subscription in list(node.subscriptions):
        if subscription not in subscriptions:
            node.destroy_subscription(subscription)
    assert fixture.set(**DEFAULTS).successful
    for known in fixture.call("list_objects").objects:
        for frame in known.frames:
            assert fixture.call("set_frame", name=known.name, frame=frame.name, remove=True).success
        if known.name not in ("box", "card"):
            assert fixture.call("forget", name=known.name).success
