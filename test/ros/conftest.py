"""Nodes for the tests that talk over DDS. Starting one takes seconds, so most tests share one."""

from importlib.util import find_spec

import pytest

if find_spec("rclpy") is None:
    collect_ignore_glob = ["test_*.py"]
else:
    from objrec_ros.node.rig import Rig
    from station import Station

DEFAULTS = {
    "min_probability": 0.5,
    "only": [""],
    "enabled": True,
    "max_rate": 0.0,
    "image_transport": "raw",
    "depth_image_transport": "raw",
    "reliability": "auto",
    "rectified": False,
    "horizontal_fov": 0.0,
    "depth_scale": 0.0,
    "target_frame": "",
    "frame_prefix": "",
}


@pytest.fixture(scope="module")
def rig():
    """Whatever a test file starts or subscribes to ends with that file."""
    with Rig() as rig:
        yield rig


@pytest.fixture(scope="session")
def shared_node():
    """The installed node with no arguments and no display, taught `box` and `card`."""
    with Rig() as rig:
        station = Station(rig, rig.start(env={"DISPLAY": ""}), "/image")
        station.teach()
        yield station
        assert station.remote.stop() == 0
        assert "Traceback" not in station.remote.log


@pytest.fixture
def station(shared_node):
    """The shared node before a reliable camera. Parameters and objects are put back afterwards."""
    station, node = shared_node, shared_node.rig.node
    subscriptions = list(node.subscriptions)
    station.plug_in()
    yield station
    station.unplug()
    for subscription in list(node.subscriptions):
        if subscription not in subscriptions:
            node.destroy_subscription(subscription)
    assert station.set(**DEFAULTS).successful
    for known in station.call("list_objects").objects:
        if known.name not in ("box", "card"):
            assert station.call("forget", name=known.name).success
