"""Running the `objrec` command in tests."""

import json
import shlex

import scenes
from objrec_ros.cli.main import main

TEA, SOAP = scenes.textured(1), scenes.textured(2)
POSE = scenes.pose((0.03, -0.02, 0.45), (15, 25, 10))
SCENE = scenes.photograph(scenes.paste(scenes.clutter(0), TEA, scenes.projection(TEA, 0.2, POSE)))


class Command:
    """Calling it runs a command line, and returns its output or, if it is to fail, what it `said`."""

    def __init__(self, capsys):
        self._capsys, self.said = capsys, ""

    def __call__(self, line, status=0):
        returned = main(shlex.split(line))
        out, self.said = self._capsys.readouterr()
        assert returned == status, self.said
        return self.said if status else out


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def assert_near(pose, truth):
    metres, degrees = scenes.pose_error(pose, truth)
    assert metres < 0.005 and degrees < 2
