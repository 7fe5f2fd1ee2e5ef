#!/usr/bin/env python3
"""Draw docs/image-graph.png: the image graph of three generated parts."""

from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from objrec_ros.features.frame import Frame
from objrec_ros.features.graph import SEGMENT, TYPES
from objrec_ros.features.groupings import graph_of
from objrec_ros.workers import CALLER

LEVEL, SEGMENTS, SHOWN = 1, 70, 3
COLOURS = ("tab:red", "tab:blue", "tab:green", "tab:orange", "tab:purple")


def parts():
    """An RGB picture of a bent bar, a plate with a hole, and a mug."""
    picture = np.full((400, 600, 3), 225, np.uint8)
    bar = [[30, 290], [190, 270], [310, 330], [290, 370], [185, 316], [35, 335]]
    plate = [[50, 70], [200, 30], [290, 110], [250, 220], [80, 200]]
    cv2.fillPoly(picture, [np.int32(bar)], (150, 60, 40), cv2.LINE_AA)
    cv2.fillPoly(picture, [np.int32(plate)], (70, 90, 110), cv2.LINE_AA)
    cv2.circle(picture, (170, 125), 32, (225, 225, 225), -1, cv2.LINE_AA)
    cv2.circle(picture, (495, 215), 58, (40, 40, 45), 20, cv2.LINE_AA)
    cv2.fillPoly(
        picture, [np.int32([[350, 110], [500, 110], [490, 320], [360, 320]])], (40, 40, 45), cv2.LINE_AA
    )
    return picture


def draw_segment(axes, segment, **style):
    (first, last), bend = segment["ends"], segment["bend"] + 1e-9
    along = np.expm1(2j * bend * np.linspace(0, 1, 20)) / np.expm1(2j * bend)
    points = first + (last - first) * along
    axes.plot(points.real, points.imag, **style)


def draw_nodes(axes, nodes, segments):
    """A few with long parts and none in common, each with its parts, its place and its vector."""
    for colour in COLOURS[:SHOWN]:
        if not len(nodes):
            break
        node = nodes[segments["length"][nodes["parts"]].min(1).argmax()]
        nodes = nodes[~np.isin(nodes["parts"], node["parts"]).any(1)]
        for part in node["parts"]:
            draw_segment(axes, segments[part], color=colour, linewidth=2)
        place, vector = node["place"], node["vector"]
        axes.plot(place.real, place.imag, "o", color=colour, markersize=4)
        axes.arrow(
            place.real, place.imag, vector.real, vector.imag, color=colour, head_width=9, linewidth=0.6
        )


def main():
    picture = parts()
    segments, nodes = graph_of(Frame(picture[..., ::-1], CALLER).edges, LEVEL, SEGMENTS)
    figure = Figure(figsize=(12, 4.6), layout="tight")
    first, *panels = figure.subplots(2, 4, sharex=True, sharey=True).ravel()
    first.imshow(picture)
    first.set(title="picture", xticks=[], yticks=[], xlim=(0, 600), ylim=(400, 0))
    for kind, axes in enumerate(panels):
        axes.set(title=f"{TYPES[kind]} ({np.sum(nodes['type'] == kind)} nodes)", aspect="equal")
        for number, segment in enumerate(segments):
            colour = COLOURS[number % len(COLOURS)] if kind == SEGMENT else "0.8"
            draw_segment(axes, segment, color=colour, linewidth=1.2)
        if kind != SEGMENT:
            draw_nodes(axes, nodes[nodes["type"] == kind], segments)
    figure.savefig(Path(__file__).parents[1] / "docs" / "image-graph.png", dpi=90)


if __name__ == "__main__":
    main()
