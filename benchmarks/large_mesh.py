#!/usr/bin/env python3
"""Time reading and teaching a generated scan of 1.3 million triangles, in several formats."""

import argparse
import time

import numpy as np
import trimesh

from objrec_ros import MeshFile, Recognizer
from objrec_ros.library.warmup import warm_up


def lumpy_scan():
    ball = trimesh.creation.icosphere(8)
    points = np.array(ball.vertices)
    points *= 60 + 12 * np.sin(points @ [[5], [2], [1]]) * np.cos(points @ [[1], [-3], [4]])
    colours = np.uint8(128 + 100 * np.sin(points / 7))
    return trimesh.Trimesh(points, ball.faces, vertex_colors=colours, process=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=["stl", "ply", "obj", "glb"])
    args, scan = parser.parse_args(), lumpy_scan()
    warm_up()
    for kind in args.formats:
        data = scan.export(file_type=kind)
        file = MeshFile(f"scan.{kind}", data.encode() if isinstance(data, str) else data)
        start, cpu_start = time.perf_counter(), time.process_time()
        report = Recognizer().learn_mesh("scan", file, "mm")
        wall, cpu = time.perf_counter() - start, time.process_time() - cpu_start
        print(f"{kind}: {len(report.example_ids)} renderings in {wall:.1f} s, CPU {cpu:.1f} s")


if __name__ == "__main__":
    main()
