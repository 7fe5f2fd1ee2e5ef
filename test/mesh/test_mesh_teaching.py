"""Teaching from a mesh, through the API and the command."""

import numpy as np
import pytest
import trimesh

import scenes
from objrec_ros import BadInput, Camera, MeshFile, NothingToLearn, Recognizer
from objrec_ros.cli.main import main
from objrec_ros.geometry.transforms import rigid
from objrec_ros.shape import viewpoints

SIZE, CENTRE = np.array([0.08, 0.05, 0.02]), np.array([2.0, -1, 0.5])
BLOCK = trimesh.creation.box(1000 * SIZE).apply_translation(1000 * CENTRE)
FILE = MeshFile("block.stl", BLOCK.export(file_type="stl"))


@pytest.fixture(autouse=True)
def few_renderings(monkeypatch):
    """These tests are about what is stored, for which a few sides do."""
    monkeypatch.setattr(viewpoints, "MOST_RENDERINGS", 5)
    monkeypatch.setattr(viewpoints, "_CANDIDATES", 60)


def test_the_mesh_is_durable_in_the_library_and_in_an_export(tmp_path, capsys):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/Träger 1.stl").write_bytes(FILE.data)
    first, second = (["--library", str(tmp_path / name)] for name in ("first.db", "second.db"))
    assert main(["learn", str(tmp_path / "parts/Träger 1.stl"), *first]) == 1
    assert "would fit is mm" in capsys.readouterr().err
    assert main(["learn", str(tmp_path / "parts"), "--unit", "mm", *first]) == 0
    assert "80 x 50 x 20 mm" in capsys.readouterr().out
    assert main(["export", str(tmp_path / "export"), *first]) == 0
    assert main(["import", str(tmp_path / "export"), *second]) == 0
    with Recognizer(tmp_path / "second.db") as recognizer:
        np.testing.assert_allclose(recognizer.mesh("Träger 1").box, [CENTRE, SIZE], atol=1e-6)
        assert [example.colours for example in recognizer.examples("Träger 1")] == ["none"] * 5
        assert recognizer.objects["Träger 1"].views == 5


@pytest.mark.parametrize("more", [["--width", "0.1"], ["other.stl", "--name", "both"]])
def test_options_that_would_be_ignored_are_refused(tmp_path, monkeypatch, more):
    monkeypatch.chdir(tmp_path)
    for name in ("block.stl", "other.stl"):
        (tmp_path / name).write_bytes(FILE.data)
    assert main(["learn", "block.stl", *more, "--unit", "mm", "--library", "a.db"]) == 1
    assert not (tmp_path / "a.db").exists()


def test_a_revised_mesh_keeps_the_edited_origin_and_the_named_frames():
    recognizer, grasp = Recognizer(), rigid(np.eye(3), np.array([0.01, 0, 0]))
    first = recognizer.learn_mesh("block", FILE, "mm")
    recognizer.edit("block", origin=rigid(np.eye(3), CENTRE))
    recognizer.set_frame("block", "grasp", grasp)
    second = recognizer.learn_mesh("block", FILE, "mm")
    assert len(second.example_ids) == 5 and min(second.example_ids) > max(first.example_ids)
    np.testing.assert_allclose(recognizer.mesh("block").box[0], 0, atol=1e-6)
    assert (np.abs(recognizer.model("block").points) < SIZE / 2 + 0.004).all()
    np.testing.assert_allclose(recognizer.objects["block"].frames["grasp"], grasp)


def test_pictures_outlast_a_mesh_and_a_frame_in_use_is_not_moved():
    recognizer = Recognizer()
    recognizer.learn("block", scenes.textured(1), width=0.08)
    recognizer.set_frame("block", "grasp", np.eye(4))
    with pytest.raises(BadInput, match="named frames"):
        recognizer.learn_mesh("block", FILE, "mm")
    assert recognizer.mesh("block") is None
    recognizer.remove_frame("block", "grasp")
    assert "frame is now the mesh's" in recognizer.learn_mesh("block", FILE, "mm").advice[0]
    assert [example.colours for example in recognizer.examples("block")] == ["none"] * 5 + ["camera"]
    assert len(recognizer.learn_mesh("block", FILE, "mm", replace=True).example_ids) == 5


def test_a_sheet_and_a_rod_are_taught_and_sought_and_a_wire_is_refused():
    recognizer, box = Recognizer(), trimesh.creation.box
    sheet = trimesh.Trimesh([[0, 0, 0], [80, 0, 0], [80, 50, 0], [0, 50, 0]], [[0, 1, 2], [0, 2, 3]])
    for name, solid in {"sheet": sheet, "rod": box((300, 4, 4))}.items():
        assert recognizer.learn_mesh(name, MeshFile("a.stl", solid.export(file_type="stl")), "mm").example_ids
    with pytest.raises(NothingToLearn, match="wire"):
        recognizer.learn_mesh("wire", MeshFile("a.stl", box((200, 0.3, 0.3)).export(file_type="stl")), "mm")
    blank, camera = np.zeros((120, 160), np.uint8), Camera.from_fov(50, (160, 120))
    assert recognizer.recognize(blank, camera, np.full(blank.shape, 0.4, np.float32)) == []


def test_a_dry_run_stores_nothing():
    recognizer = Recognizer()
    report = recognizer.learn_mesh("block", FILE, "mm", dry_run=True)
    assert report.box_size == pytest.approx(SIZE) and not report.example_ids and not recognizer.objects
