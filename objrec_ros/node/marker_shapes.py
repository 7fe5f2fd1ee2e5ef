"""The triangles with which RViz draws the objects that were taught from a mesh."""

from __future__ import annotations

from contextlib import suppress

from geometry_msgs.msg import Point

from objrec_ros.errors import UnknownObject
from objrec_ros.library.library import KnownObject
from objrec_ros.node.messages import xyz
from objrec_ros.recognizer import Recognizer

_MOST_TRIANGLES = 1000  # they are sent again with each instance in each frame


class MarkerShapes:
    """Simplifies each mesh when it is first drawn, and again after its object has changed."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._made: dict[str, tuple[KnownObject, list[Point]]] = {}

    def triangles(self, name: str) -> list[Point]:
        """Return three corners for each triangle, in the object's frame; none if it has no mesh."""
        objects = self._recognizer.objects
        self._made = {each: made for each, made in self._made.items() if objects.get(each) is made[0]}
        if name not in self._made and name in objects:
            self._made[name] = objects[name], self._corners(name)
        return self._made[name][1] if name in self._made else []

    def _corners(self, name: str) -> list[Point]:
        with suppress(UnknownObject):  # forgotten just now
            if mesh := self._recognizer.mesh(name):
                coarse = mesh.simplified(_MOST_TRIANGLES)
                return [xyz(Point, corner) for corner in coarse.vertices[coarse.faces.ravel()]]
        return []
