#!/usr/bin/env python3
"""Score a set that is taught from scans, after saving them as STL, which drops their colours."""

import argparse
import json
import tempfile
from pathlib import Path

import score
from parts import stl_of

from objrec_ros.shape.mesh_files import read_mesh


def write_bare_set(source, folder):
    """Copy a labelled set with its meshes as STL. Its scenes stay where they are."""
    truth = json.loads((source / "truth.json").read_text())
    for number, example in enumerate(truth["train"]):
        mesh, _ = read_mesh(source / example["mesh"], example["unit"])
        (folder / f"{number}.stl").write_bytes(stl_of(mesh))
        example.update(mesh=f"{number}.stl", unit="mm")
    for scene in truth["scenes"]:
        scene.update(
            {key: str((source / scene[key]).resolve()) for key in ("image", "depth") if key in scene}
        )
    (folder / "truth.json").write_text(json.dumps(truth))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of labelled sets")
    parser.add_argument("--every", type=int, default=1, help="use every Nth scene, for a quick look")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="only write the set there, for score.py")
    args = parser.parse_args()
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
        write_bare_set(args.data / "meshes", args.keep)
        return
    with tempfile.TemporaryDirectory() as folder:
        write_bare_set(args.data / "meshes", Path(folder))
        row, _ = score.run("objrec", Path(folder), every=args.every)
    print("meshes as STL  " + "  ".join(f"{key} {value:.3f}" for key, value in row.items()))


if __name__ == "__main__":
    main()
