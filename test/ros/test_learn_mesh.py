"""Teaching the running node from a mesh file's bytes."""

import array

import numpy as np
import trimesh
from visualization_msgs.msg import Marker

from fixture import SCENE, has_box
from harness import wait_for
from objrec_ros import MeshFile, Recognizer
from objrec_ros.msg import Detection, DetectionArray, File
from objrec_ros.node.marker_shapes import triangles_of
from objrec_ros.node.per_object import PerObject
from objrec_ros.node.standard_messages import markers
from objrec_ros.shape import viewpoints

STL = trimesh.creation.box((80, 50, 20)).apply_translation((100, 0, 0)).export(file_type="stl")


def test_a_mesh_is_taught_while_recognition_goes_on(fixture):
    mesh = File(name="block.stl", data=array.array("B", STL))
    refusal = fixture.call("learn_mesh", name="block", mesh=mesh)
    assert not refusal.success and "would fit is mm" in refusal.message
    fixture.show(SCENE, has_box)
    teaching = fixture.remote.send("learn_mesh", name="block", mesh=mesh, unit="mm")
    fixture.show(SCENE, has_box)
    assert not teaching.done()
    reply = wait_for(teaching.result, timeout=240)
    assert reply.success and "80 x 50 x 20 mm" in reply.message and len(reply.object.example_ids) > 30


def test_a_marker_has_the_mesh_s_shape_in_the_object_s_frame(monkeypatch):
    monkeypatch.setattr(viewpoints, "MOST_RENDERINGS", 2)
    recognizer = Recognizer()
    recognizer.learn_mesh("block", MeshFile("block.stl", STL), "mm")
    shapes, found = (
        PerObject(recognizer, triangles_of),
        Detection(name="block", has_position=True, has_orientation=True),
    )

    def middle():
        _, body, _ = markers(DetectionArray(detections=[found]), shapes.get).markers
        assert body.type == Marker.TRIANGLE_LIST and len(body.points) == 36 and body.pose == found.pose.pose
        return np.mean([(point.x, point.y, point.z) for point in body.points], axis=0)

    np.testing.assert_allclose(middle(), [0.1, 0, 0], atol=0.01)
    recognizer.edit("block", origin=trimesh.transformations.translation_matrix([0.1, 0, 0]))
    np.testing.assert_allclose(middle(), 0, atol=0.01)
