"""Figures that show the method at work: what a view has learned, and why a match was believed."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.drawing.detections import canvas, colour_of, draw_label, draw_line, percent
from objrec_ros.drawing.marks import Marks
from objrec_ros.geometry.homography import affine, resizing, transform
from objrec_ros.model.example import Example
from objrec_ros.model.match import Match
from objrec_ros.model.overlay import STATES

_PAPER, _WHITE = 32, (255, 255, 255)
_FOR, _AGAINST = (110, 220, 110), (110, 110, 250)
_STATE_COLOURS, _TINT = (_FOR, (250, 170, 80), _AGAINST, (170, 170, 170)), 0.5
_ROW = 24  # pixels from one label to the next
_LINES = 24  # pairings that are joined by a line; more would hide the pictures
_CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20).view(float).reshape(-1, 2)


def draw_view(example: Example, marks: Sequence[Marks], title: str, size: int = 420) -> Bytes:
    """Draw a view over one of its examples, a panel for each kind of feature.

    An ellipse is two standard deviations of a feature's position. Steady features are brighter.
    """
    picture, to_panel = _example_panel(example, size, size)
    draw_label(picture, title, np.zeros(2), _WHITE)
    dimmed = canvas(cv2.cvtColor(_example_panel(example, size, size)[0], cv2.COLOR_BGR2GRAY) // 3)
    panels, zoom = [picture], to_panel[0, 0]
    for kind in marks:
        panel, colour = dimmed.copy(), np.array(colour_of(kind.kind))
        variances, axes = np.linalg.eigh(kind.covariance)
        radii = 2 * zoom * axes * np.sqrt(variances.clip(0))[:, None]
        places = transform(to_panel, kind.xy)
        for i in np.argsort(kind.presence):
            shade = tuple((colour * (0.35 + 0.65 * kind.presence[i])).tolist())
            draw_line(panel, places[[i, i]], shade, weight=2)
            draw_line(panel, places[i] + _CIRCLE @ radii[i].T, shade, closed=True, weight=1)
            draw_line(panel, np.array([places[i], places[i] + zoom * kind.direction[i]]), shade, weight=1)
        draw_label(panel, f"{kind.kind}: {len(places)}", np.zeros(2), colour_of(kind.kind))
        panels.append(panel)
    return np.hstack(panels)


def draw_match(image: Bytes, match: Match, example: Example, height: int = 400) -> Bytes:
    """Draw a match: the taught example, the scene, their pairings, the comparison, and the evidence."""
    taught, to_taught = _example_panel(example, height * 3 // 4, height)
    scene, to_scene = _panel(image, height * 4 // 3, height)
    to_scene = affine(1.0, taught.shape[1]) @ to_scene
    pair, colour = np.hstack([taught, scene]), colour_of(match.name)
    draw_line(
        pair[:, taught.shape[1] :], transform(to_scene, match.outline) - [taught.shape[1], 0], colour, True
    )

    seen = transform(to_scene, match.pairings.seen)
    own = match.pairings.example_id == example.id
    joined = np.stack([transform(to_taught, match.pairings.taught[own]), seen[own]], axis=1)
    for line in joined[:: math.ceil(len(joined) / _LINES) or 1]:
        draw_line(pair, line, _WHITE, weight=1)
    for point in (*seen, *joined[:, 0]):
        draw_line(pair, np.array([point, point]), _FOR, weight=3)
    return np.hstack([pair, _states_panel(image, match, height), _evidence_panel(match, height)])


def _states_panel(image: Bytes, match: Match, height: int) -> Bytes:
    """The image round the match, tinted by the state of each part of the object."""
    panel = np.full((height, height * 3 // 4, 3), _PAPER, np.uint8)
    if match.overlay is not None:
        shares = match.overlay.shares()
        under = match.overlay.to_image @ affine(2 / len(shares), *[1 / len(shares) - 1] * 2)
        side, flags = panel.shape[1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        under = under @ resizing((side, side), shares.shape)
        seen = cv2.warpPerspective(canvas(image), under, (side, side), flags=flags)
        tints = _TINT * cv2.resize(shares, (side, side))
        panel[:side] = seen * (1 - tints.sum(2, keepdims=True)) + tints @ np.array(_STATE_COLOURS)
        for n, (state, colour) in enumerate(zip(STATES, _STATE_COLOURS)):
            share = shares[..., n].sum() / max(shares.sum(), 1e-9)
            draw_label(panel, f"{state} {share:.0%}", np.array([8, side + (n + 1) * _ROW]), colour)
    return panel


def stacked(rows: Sequence[Bytes]) -> Bytes:
    """Put figures under one another."""
    width = max(row.shape[1] for row in rows)
    padded = [
        np.pad(row, ((0, 4), (0, width - row.shape[1]), (0, 0)), constant_values=_PAPER) for row in rows
    ]
    return np.vstack(padded)


def _evidence_panel(match: Match, height: int, width: int = 300) -> Bytes:
    panel = np.full((height, width, 3), _PAPER, np.uint8)
    verdict = "found" if match.log_odds >= 0 else "not found"
    lines = [f"{match.name}: {verdict}", f"{percent(expit(match.log_odds))}, log odds {match.log_odds:+.1f}"]
    lines.append(f"{match.visible_fraction:.0%} visible; pairings: {len(match.pairings.seen)}")
    if match.runner_up:
        lines.append(f"runner-up {match.runner_up[0]} {match.runner_up[1]:+.1f}")
    for row, line in enumerate(lines, 1):
        draw_label(panel, line, np.array([8, row * (_ROW + 2)]), _WHITE if row > 1 else colour_of(match.name))
    longest = max(map(abs, match.evidence.values()), default=0) or 1
    for row, (kind, evidence) in enumerate(match.evidence.items()):
        y, colour = 6 * _ROW + row * (_ROW + 16), _FOR if evidence >= 0 else _AGAINST
        draw_label(panel, f"{kind} {evidence:+.1f}", np.array([8, y]), colour)
        cv2.rectangle(
            panel, (8, y + 3), (8 + round((width - 16) * abs(evidence) / longest), y + 9), colour, -1
        )
    return panel


def _example_panel(example: Example, width: int, height: int) -> tuple[Bytes, Floats]:
    panel, to_panel = _panel(example.pixels, width, height)
    return panel, to_panel @ affine(1.0, -example.offset[0], -example.offset[1])


def _panel(image: Array, width: int, height: int) -> tuple[Bytes, Floats]:
    """Fit a picture into a panel. Also return the map from its pixels to the panel's."""
    zoom = min(width / image.shape[1], height / image.shape[0])
    size = max(1, int(zoom * image.shape[1])), max(1, int(zoom * image.shape[0]))
    fitted = cv2.resize(canvas(image), size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    panel = np.full((height, width, 3), _PAPER, np.uint8)
    x, y = (width - size[0]) // 2, (height - size[1]) // 2
    panel[y : y + size[1], x : x + size[0]] = fitted
    return panel, affine(1.0, x, y) @ resizing(image.shape, fitted.shape)
