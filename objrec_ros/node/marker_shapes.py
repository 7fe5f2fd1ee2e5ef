"""The triangles with which RViz draws the objects that were taught from a mesh."""

from __future__ import annotations

from geometry_msgs.msg import Point

from objrec_ros.node.messages import xyz
from objrec_ros.recognizer import Recognizer

_MOST_TRIANGLES = 1000  # they are sent again with each instance in each frame


def triangles_of(recognizer: Recognizer, name: str) -> list[Point]:
    """Return three corners for each triangle, in the object's frame; none if it has no mesh."""
    if (mesh := recognizer.mesh(name)) is None:
        return []
    coarse = mesh.simplified(_MOST_TRIANGLES)
    return [xyz(Point, corner) for corner in coarse.vertices[coarse.faces.ravel()]]
