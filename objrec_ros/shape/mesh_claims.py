"""What a mesh file says that it holds, so that it can be refused before anything is built from it."""

from __future__ import annotations

import json
import re
import zipfile
from collections.abc import Callable, Sequence
from functools import cache
from io import BytesIO
from xml.etree import ElementTree

from objrec_ros.errors import BadInput
from objrec_ros.limits import check_mesh_counts

_STL_HEADER, _STL_TRIANGLE = 84, 50  # bytes
_GLB_HEADER = 20  # bytes before the JSON, of which the fourth word is its length
_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_texture_basisu"}


def checked_content(kind: str, data: bytes) -> bytes:
    """Refuse a file past the limits, and return the bytes that trimesh is to read."""
    if kind == "stl":
        return _checked_stl(data)
    if kind == "ply":
        return _checked_ply(data)
    if kind == "obj":
        return _checked_obj(data)
    if kind == "dae":
        _check_collada(data)
    elif kind == "glb":
        _check_gltf(data[_GLB_HEADER : _GLB_HEADER + int.from_bytes(data[12:16], "little")])
    else:
        _check_gltf(data := as_utf8(data))
    return data


def as_utf8(text: bytes) -> bytes:
    """Only comments and names hold letters outside ASCII, and programs write those in any encoding."""
    return text.decode("utf-8-sig", "replace").encode()


def _checked_obj(data: bytes) -> bytes:
    # trimesh finds only the lines that start at the margin, and whose words are parted by spaces.
    data = as_utf8(data).replace(b"\r\n", b"\n").translate(bytes.maketrans(b"\t\r", b" \n"))
    data = re.sub(rb"\n +", b"\n", data.lstrip())
    check_mesh_counts(triangles=data.count(b"\nf "))
    return data


def _checked_ply(data: bytes) -> bytes:
    header, end, body = data.partition(b"end_header")
    counts = [int(count) for count in re.findall(rb"\nelement\s+(?:vertex|face)\s+(\d+)", header)]
    check_mesh_counts(triangles=max(counts, default=0))
    if b"format ascii" in header and body.rstrip().count(b"\n") < sum(counts):
        raise BadInput("It is cut short: it has fewer lines than its header says. Save or copy it again.")
    return as_utf8(header) + end + body


def _checked_stl(data: bytes) -> bytes:
    # Binary files may start with "solid" too, but only they have zero bytes: the count's highest is one.
    if data.lstrip(b"\xef\xbb\xbf \t\r\n")[:5].lower() == b"solid" and b"\0" not in data[: 2 * _STL_HEADER]:
        check_mesh_counts(triangles=data.count(b"endfacet") + data.count(b"ENDFACET"))
        if b"endsolid" not in data[-1000:].lower():
            raise BadInput("It is cut short: it does not end with `endsolid`. Save or copy it again.")
        return as_utf8(data).replace(b",", b".")  # some programs write their locale's decimal comma
    count = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    count = count or max(len(data) - _STL_HEADER, 0) // _STL_TRIANGLE  # a scanner that streams leaves it 0
    length = _STL_HEADER + _STL_TRIANGLE * count
    if len(data) < length:
        raise BadInput(f"It is cut short, or is no STL file: {count} triangles take {length} bytes.")
    check_mesh_counts(triangles=count)
    return bytes(_STL_HEADER - 4) + count.to_bytes(4, "little") + data[_STL_HEADER:length]  # less any padding


def _check_gltf(text: bytes) -> None:
    tree = json.loads(text)
    if compressed := _COMPRESSIONS.intersection(tree.get("extensionsRequired", ())):
        raise BadInput(f"It is compressed with {compressed.pop()}. Export it without compression.")
    for accessor in tree.get("accessors", ()):
        check_mesh_counts(triangles=accessor["count"] // 3)
    nodes = tree.get("nodes", ())
    check_mesh_counts(parts=_instances(range(len(nodes)), lambda node: nodes[node].get("children", ())))


def _check_collada(data: bytes) -> None:
    # An XML entity can name any file on the disk, and an archive can unpack to any size.
    if b"<!ENTITY" in data.replace(b"\0", b"") or zipfile.is_zipfile(BytesIO(data)):
        raise BadInput("It declares XML entities, or is an archive. Export it as plain COLLADA.")
    root = ElementTree.fromstring(data)
    named = {f"#{node.get('id')}": node for node in root.iterfind(".//{*}node")}

    def children(node: ElementTree.Element) -> list[ElementTree.Element]:
        urls = [each.get("url", "") for each in node.iterfind("{*}instance_node")]
        return node.findall("{*}node") + [named[url] for url in urls if url in named]

    check_mesh_counts(parts=_instances(root.findall(".//{*}visual_scene"), children))


def _instances(roots: Sequence[object], children: Callable[..., Sequence[object]]) -> int:
    """Count the nodes of the largest tree, each as often as it is used: a few lines can name billions."""

    @cache
    def count(node: object) -> int:
        return 1 + sum(map(count, children(node)))

    return max(map(count, roots), default=0)
