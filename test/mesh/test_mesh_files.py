"""Mesh files as programs really save them, and the files that must be refused."""

import json
import os
import sys

import cv2
import numpy as np
import pytest
import trimesh

from objrec_ros import BadInput, MeshFile, limits
from objrec_ros.model.mesh import Mesh
from objrec_ros.shape.mesh_files import read_mesh
from objrec_ros.shape.rendering import Renderer

SIZE = np.array([80.0, 50, 20])
BLOCK = trimesh.creation.box(SIZE)
STL, TEXT_STL = BLOCK.export(file_type="stl"), BLOCK.export(file_type="stl_ascii").encode()
OBJ, PLY = BLOCK.export(file_type="obj").encode(), BLOCK.export(file_type="ply", encoding="ascii")
BOM = b"\xef\xbb\xbf"
QUARTERS = np.array([[[0, 0, 255], [0, 255, 0]], [[255, 0, 0], [0, 255, 255]]], np.uint8)
PNG = cv2.imencode(".png", cv2.resize(QUARTERS, (64, 64), interpolation=cv2.INTER_NEAREST))[1].tobytes()
CARD = """mtllib card.mtl
v -0.1 -0.1 0\nv 0.1 -0.1 0\nv 0.1 0.1 0\nv -0.1 0.1 0
vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1
usemtl print
f 1/1 2/2 3/3 4/4
"""


def card_in(folder, texture="print.png"):
    folder.mkdir(exist_ok=True)
    (folder / "card.obj").write_text(CARD)
    (folder / "card.mtl").write_text(f"newmtl print\nKd 0.8 0.8 0.8\nmap_Kd {texture}\n")
    return folder / "card.obj"


def quarters_of(mesh, cells=2):
    """Which channels are lit in each cell of a grid over the mesh, seen from above."""
    example = Renderer(mesh).example(np.array([0.0, 0, 1]))
    x, y, w, h = cv2.boundingRect(example.mask)
    return (
        cv2.resize(example.pixels[y : y + h, x : x + w], (cells, cells), interpolation=cv2.INTER_AREA) > 128
    )


SAVED = {
    "binary.stl": STL,
    "CAPITALS.STL": STL,
    "starts-like-text.stl": b"solid part".ljust(80) + STL[80:],
    "padded.stl": STL + b"\0\0\r\n",
    "uncounted.stl": STL[:80] + bytes(4) + STL[84:],
    "commas.stl": TEXT_STL.replace(b".", b","),
    "indented.obj": OBJ.replace(b" ", b"\t").replace(b"\n", b"\r  "),
    "text.stl": TEXT_STL,
    "windows.stl": BOM + TEXT_STL.replace(b"\n", b"\r\n").upper(),
    "latin-1.stl": TEXT_STL.replace(b"solid", "solid Träger".encode("latin-1")),
    "binary.ply": BLOCK.export(file_type="ply"),
    "text.ply": PLY,
    "windows.ply": BOM + PLY.replace(b"\n", b"\r\n"),
    "latin-1.ply": PLY.replace(b"element vertex", "comment Träger\nelement vertex".encode("latin-1")),
    "plain.obj": OBJ,
    "windows.obj": BOM + OBJ[OBJ.index(b"\nv ") + 1 :].replace(b"\n", b"\r\n"),
    "latin-1.obj": "# Träger\n".encode("latin-1") + OBJ,
    "stray-vertex.obj": OBJ + b"\nv 9000 0 0\nv nan 0 0\nf 1 1 2\n",
    "in-millimetres.glb": BLOCK.export(file_type="glb"),
    "in-millimetres.dae": BLOCK.export(file_type="dae"),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_to_save_a_part_gives_the_same_mesh(name):
    mesh, advice = read_mesh(MeshFile(name, SAVED[name]), "mm")
    assert (len(mesh.vertices), len(mesh.faces), mesh.colours, advice) == (8, 12, None, [])
    np.testing.assert_allclose(mesh.box, [[0, 0, 0], SIZE / 1000], atol=1e-8)


@pytest.mark.parametrize("kind", ["glb", "obj", "stl"])
def test_the_parts_of_an_assembly_keep_their_places_and_lose_their_cad_colours(kind):
    scene = trimesh.Scene()
    for x, colour in (5000, [255, 0, 0]), (5100, [0, 0, 255]):
        part = BLOCK.copy()
        part.visual.vertex_colors = colour
        scene.add_geometry(part, transform=trimesh.transformations.translation_matrix([x, 0, 0]))
    data = scene.export(file_type=kind)
    mesh, _ = read_mesh(MeshFile(f"a.{kind}", data.encode() if kind == "obj" else data), "mm")
    np.testing.assert_allclose(mesh.box, [[5.05, 0, 0], [0.18, 0.05, 0.02]], atol=1e-6)
    assert mesh.colours is None


@pytest.mark.parametrize("kind", ["ply", "glb", "obj", "dae"])
def test_a_scan_keeps_its_colours(kind):
    ball = trimesh.creation.icosphere(2, 0.05)
    ball.visual.vertex_colors = np.c_[np.full(162, 220), np.arange(162), np.zeros(162)].astype(np.uint8)
    data = ball.export(file_type=kind)
    mesh, _ = read_mesh(MeshFile(f"a.{kind}", data.encode() if kind == "obj" else data))
    np.testing.assert_allclose(mesh.colours.mean(0), [0, 80, 220], atol=2)


def test_units():
    def size(data, name="a.stl", unit=None):
        return read_mesh(MeshFile(name, data), unit)[0].box[1, 0]

    assert size(STL, unit="in") == pytest.approx(2.032)
    with pytest.raises(BadInput, match=r"a\.stl: .* 80 m long.* mm \(0\.08 m\) or cm \(0\.8 m\)"):
        size(STL)
    with pytest.raises(BadInput, match="would fit is mm"):
        size(STL, unit="m")
    with pytest.raises(BadInput, match="one of m, cm, mm, in"):
        size(STL, unit="furlong")
    mesh, [advice] = read_mesh(MeshFile("a.stl", trimesh.creation.box(SIZE / 1000).export(file_type="stl")))
    assert mesh.box[1, 0] == pytest.approx(0.08) and "metres" in advice
    stating = SAVED["in-millimetres.dae"].replace(b"<up_axis>", b'<unit name="mm" meter="0.001"/><up_axis>')
    assert size(stating, "a.dae") == pytest.approx(0.08)


@pytest.mark.parametrize(
    "named, stored",
    [
        ("print.png", "print.png"),
        ("maps\\Print.PNG", "Maps/print.png"),
        ("C:\\Users\\Zoë\\my print.png", "my print.png"),
        ("my%20print.png", "my print.png"),
        ("-bm 0.5 print.png", "print.png"),
    ],
)
def test_a_texture_is_found_and_drawn_the_right_way_up(tmp_path, named, stored):
    (tmp_path / stored).parent.mkdir(exist_ok=True)
    (tmp_path / stored).write_bytes(PNG)
    assert (quarters_of(read_mesh(card_in(tmp_path, named))[0]) == (QUARTERS > 0)).all()


@pytest.mark.parametrize("kind", ["glb", "gltf", "ply"])
def test_a_texture_outlasts_other_formats_and_the_library(tmp_path, kind):
    (tmp_path / "print.png").write_bytes(PNG)
    card = trimesh.load_mesh(card_in(tmp_path))
    if kind == "gltf":
        files = card.export(file_type=kind)
    elif kind == "ply":
        text = card.export(file_type=kind).replace(
            b"element vertex", b"comment TextureFile p.png\nelement vertex"
        )
        files = {"model.ply": text, "p.png": PNG}
    else:
        files = {"model.glb": card.export(file_type=kind)}
    mesh, _ = read_mesh(MeshFile(f"model.{kind}", files.pop(f"model.{kind}"), files))
    assert (quarters_of(Mesh.from_ply(mesh.to_ply())) == (QUARTERS > 0)).all()


def test_a_texture_repeats(tmp_path):
    (tmp_path / "print.png").write_bytes(PNG)
    card_in(tmp_path).write_text(CARD.replace("vt 1 0\nvt 1 1\nvt 0 1", "vt 2 0\nvt 2 2\nvt 0 2"))
    assert (quarters_of(read_mesh(tmp_path / "card.obj")[0], 4) == np.tile(QUARTERS > 0, (2, 2, 1))).all()


def test_what_is_missing_or_damaged_is_named(tmp_path):
    card = card_in(tmp_path)
    with pytest.raises(BadInput, match=r"needs print\.png"):
        read_mesh(card)
    (tmp_path / "print.png").write_bytes(b"version https://git-lfs")
    with pytest.raises(BadInput, match=r"print\.png: The texture is damaged"):
        read_mesh(card)
    (tmp_path / "card.mtl").unlink()
    mesh, [advice] = read_mesh(card, "m")
    assert mesh.colours is None and "card.mtl" in advice


@pytest.mark.parametrize("way", ["up", "absolute", "link", "linked folder", "pipe"])
def test_a_mesh_gets_no_file_from_outside_its_folder(tmp_path, way):
    (tmp_path / "private.png").write_bytes(PNG)
    names = {
        "up": "../private.png",
        "absolute": tmp_path / "private.png",
        "linked folder": "maps/private.png",
    }
    card = card_in(tmp_path / "model", names.get(way, "print.png"))
    (card.parent / "maps").symlink_to(tmp_path)
    if way == "link":
        (card.parent / "print.png").symlink_to(tmp_path / "private.png")
    if way == "pipe":
        os.mkfifo(card.parent / "print.png")
    with pytest.raises(BadInput, match="missing or outside"):
        read_mesh(card)


def test_given_bytes_get_no_file_from_the_disk(tmp_path, monkeypatch):
    (tmp_path / "print.png").write_bytes(PNG)
    monkeypatch.chdir(tmp_path)
    card = card_in(tmp_path, tmp_path / "print.png")
    with pytest.raises(BadInput, match="missing or outside"):
        read_mesh(MeshFile(str(card), card.read_bytes(), {"card.mtl": (tmp_path / "card.mtl").read_bytes()}))


def gltf(**tree):
    return json.dumps({"asset": {"version": "2.0"}, **tree}).encode()


DOUBLING = "".join(
    f'<node id="n{n}">' + f'<instance_node url="#n{n + 1}"/>' * 2 + "</node>" for n in range(40)
)
REFUSED = {
    "part.step": (b"ISO-10303-21;", r"ends in \.stl"),
    "empty.stl": (b"", "cut short"),
    "half.stl": (STL[:300], "cut short"),
    "half-text.stl": (TEXT_STL[:900], "cut short"),
    "half.ply": (SAVED["binary.ply"][:-40], "cannot be read|cut short"),
    "half-text.ply": (PLY[:-30], "cut short"),
    "half.glb": (SAVED["in-millimetres.glb"][:-40], "cannot be read"),
    "noise.dae": (bytes(range(256)), "cannot be read"),
    "cloud.ply": (trimesh.PointCloud(BLOCK.vertices).export(file_type="ply"), "point cloud"),
    "line.obj": (b"v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "has an area"),
    "wild.ply": (PLY.replace(b"\n3 1 3 0", b"\n3 1 3 99"), "not there|cannot be read"),
    "huge.ply": (PLY.replace(b"face 12", b"face 900000000"), "limit is 4,000,000"),
    "huge.gltf": (gltf(accessors=[{"count": 10**10}]), "limit is 4,000,000"),
    "draco.gltf": (gltf(extensionsRequired=["KHR_draco_mesh_compression"]), "without compression"),
    "no-buffer.gltf": (gltf(buffers=[{"uri": "part.bin", "byteLength": 4}]), r"needs part\.bin"),
    "entity.dae": (b'<!DOCTYPE a [<!ENTITY b SYSTEM "other.txt">]><a>&b;</a>', "entities"),
    "doubling.dae": (
        f"<COLLADA><visual_scene>{DOUBLING}</visual_scene></COLLADA>".encode(),
        "limit is 10,000",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(name):
    data, cause = REFUSED[name]
    with pytest.raises(BadInput, match=f"^{name}: .*({cause})"):
        read_mesh(MeshFile(name, data), "mm")


def test_a_file_past_the_limit_or_not_there_is_refused_unread(tmp_path):
    with (tmp_path / "huge.stl").open("wb") as file:
        file.truncate(limits.MAX_MESH_BYTES + 1)
    with pytest.raises(BadInput, match="limit is 512"):
        read_mesh(tmp_path / "huge.stl")
    with pytest.raises(BadInput, match=r"absent\.stl: No such file"):
        read_mesh(tmp_path / "absent.stl")


def test_without_the_extra_the_cure_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "trimesh", None)
    with pytest.raises(BadInput, match="pip install trimesh"):
        read_mesh(MeshFile("a.stl", STL), "mm")


def test_the_library_s_ply_is_read_by_others_and_checked_by_us():
    mesh, _ = read_mesh(MeshFile("a.stl", STL), "mm")
    packed = mesh.to_ply()
    again, _ = read_mesh(MeshFile("a.ply", packed))
    assert np.array_equal(again.vertices, mesh.vertices) and Mesh.from_ply(packed).colours is None
    for altered in (packed[:-1], packed[:-4] + b"\xff\0\0\0", PLY):
        with pytest.raises(BadInput, match="not as objrec_ros wrote it"):
            Mesh.from_ply(altered)
