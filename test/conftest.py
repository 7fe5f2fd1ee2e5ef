"""Settings and fixtures that all tests share."""

import signal

import pytest
from hypothesis import settings

# The same examples on every run, and no deadline: the first call of a kernel loads it.
settings.register_profile("repeatable", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("repeatable")

# A shell's background job ignores Ctrl-C, and so would every process that a test starts and then interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def private_ros_home(tmp_path, monkeypatch):
    """Keep every test, and every process that it starts, away from the user's own library."""
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros_home"))


@pytest.fixture
def objrec(tmp_path, monkeypatch, capsys):
    """The command, in a folder that has tea.png, soap.png and scene.png."""
    import command  # late, since other tests need none of the command's imports
    from objrec_ros.frames.files import write_picture

    monkeypatch.chdir(tmp_path)
    for name, image in {"tea": command.TEA, "soap": command.SOAP, "scene": command.SCENE}.items():
        write_picture(tmp_path / f"{name}.png", image)
    return command.Command(capsys)
