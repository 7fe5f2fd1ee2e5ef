"""From what was found out about a hypothesis to the probability that it is right.

A place has three explanations: the object, clutter, and a stranger like the object. The log odds against
each of the two rivals are a weighted sum of a few terms. The object must beat both, so no amount of agreement
makes up for a part that is plainly another's. Textured and textureless objects share all weights.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Array
from objrec_ros.model.overlay import UNKNOWN
from objrec_ros.model.portrait import DISTRUST, SHAPE_ONLY
from objrec_ros.search.compare.comparison import Comparisons
from objrec_ros.search.compare.networks import CLUTTER, OBJECT, STRANGER, object_odds
from objrec_ros.search.records import DETAIL, EDGES, OUTLINE, PATCHES

Terms = dict[str, Array]
Weights = Mapping[str, Mapping[str, float]]  # by rival or "merit", then by term
RIVALS = ("clutter", "stranger")
SOURCES = {
    "comparer": ("unlike clutter", "unlike a stranger"),
    "patches": ("patches", "detail", "other detail", "other print", "print missed"),
    "edges": ("edges", "outline"),
    "colours": ("pattern", "contrast", "foreign hues", "light", "absent"),
    "depth": ("depth size", "depth shape"),
}

_LIGHT = np.array([0.5, 0.1, 0.1])  # the usual change of brightness, redness and blueness since teaching
_OWN_LIGHT = 1.5  # sure objects with which the shared light counts half: each was taught in its own light
_CHANCE_PATCHES = 5.0  # the root of the patch evidence that clutter reaches
_FEW_PATCHES = 2.0  # that are taken to be half missed, so that a share of a handful says little
_AMPLE_PATCHES = 70.0  # that are expected of a printed object, in both layers together
_WORST_SIGHT = 0.75  # the shortfall of fine patches that blur, glare and parallax can explain
_STRAY_CELLS = 0.08  # the share of what is in frame that a rough mask or another view puts on the backdrop
_GLARE = 0.1  # of the product in "other detail": so much can glare or a smudge explain
_PATTERNED = 0.5  # a pattern that correlates less than this says too little of what the print is
_FARTHEST_SIZE = 0.55  # of the logarithm of the seen over the taught size: beyond it, all are equally likely
_PIXELS = 10.0, 40.0  # to a unit: the fewest, and as many as the comparison can use
_UPRIGHT = 4.0  # the concentration of rotations round the taught one
_SENSED_SIZE, _USUAL_SHAPE = 0.1, 0.35  # the usual misfits of the right object's depth


def terms_of(hypotheses: Array, headers: Array, found: Comparisons, objects: Array) -> Terms:
    """What is weighed, for N hypotheses with their views' headers and their objects' numbers."""
    explanations, colours, depths = found.explanations.astype(float), found.colours, found.depths
    light = (colours["light"] - _shared_light(colours["light"], explanations, objects)) / _LIGHT
    # A print proves its colours by their pattern, and a scan's colours are not a camera's.
    rests_on_colour = headers["textureless"] & (found.distrusts == DISTRUST["camera"])
    shares = np.einsum("ncs,nc->sn", found.states, found.cover) / (found.cover.sum(1) + 1e-6)
    features = _feature_terms(found.tallies, colours["pattern"])
    # A part fits best where the rest of the object leaves the frame, so absence counts double there.
    absent = np.maximum(colours["absent"] / (1.01 - shares[UNKNOWN]) ** 2 - _STRAY_CELLS, 0)
    return {
        "constant": np.ones(len(hypotheses)),
        "unlike clutter": explanations[:, OBJECT] - explanations[:, CLUTTER],
        "unlike a stranger": explanations[:, OBJECT] - explanations[:, STRANGER],
        # Print that is found proves one side of a solid, whose other sides may have turned away.
        "absent": absent * np.exp(-features["patches"]),
        **features,
        "pattern": colours["pattern"],
        "contrast": colours["contrast"],
        "foreign hues": colours["foreign"],
        "light": rests_on_colour * np.log1p((light**2).sum(1)),
        "depth size": depths["known"] * np.log((1 + (depths["size"] / _SENSED_SIZE) ** 2) / 2),
        "depth shape": depths["known"] * (depths["shape"] - _USUAL_SHAPE),
        "out of frame": np.sqrt(shares[UNKNOWN]),
        "shape only": (found.distrusts > SHAPE_ONLY) * 1.0,  # with no colours to differ, more clutter fits
        **_prior_terms(hypotheses, headers, depths["known"]),
    }


def _feature_terms(tallies: Array, pattern: Array) -> Terms:
    """What the aligner's probes say. Square roots discount a sum: neighbours see much the same thing."""
    support, expected = tallies["support"], tallies["expected"] + _FEW_PATCHES

    def shares(field: str) -> tuple[Array, Array]:
        """Of the coarse and of the fine patches. Where there are few fine ones, the coarse stand in."""
        coarse = (tallies[field][:, PATCHES] + _FEW_PATCHES / 2) / expected[:, PATCHES]
        return coarse, (tallies[field][:, DETAIL] + _FEW_PATCHES * coarse) / expected[:, DETAIL]

    (coarse_shortfall, fine_shortfall), (_, fine_missed) = shares("shortfall"), shares("missed")
    printed = np.minimum(tallies["expected"].sum(1) / _AMPLE_PATCHES, 1)
    return {
        "patches": np.maximum(np.sqrt(support[:, PATCHES]) - _CHANCE_PATCHES, 0),
        "detail": np.sqrt(support[:, DETAIL]),
        # What fits from afar and not from near by has only the layout, as a keypad with other letters has.
        "other detail": np.maximum(printed * (1 - coarse_shortfall) ** 2 * fine_missed - _GLARE, 0),
        # What is even from afar, as a page of text is, can only be told by its fine print.
        "other print": printed
        * np.maximum(fine_shortfall - 0.5, 0)
        * np.clip(1 - pattern / _PATTERNED, 0, None),
        "print missed": printed * np.maximum(fine_shortfall - _WORST_SIGHT, 0),
        "edges": support[:, EDGES],
        "outline": np.sqrt(support[:, OUTLINE]),
    }


def _prior_terms(hypotheses: Array, headers: Array, sensed: Array) -> Terms:
    """Clutter offers far more places that are small, or of other sizes and rotations than the taught ones."""
    h, sizes = hypotheses["homography"], hypotheses["size"]
    rotations = np.arctan2(h[:, 1, 0] - h[:, 0, 1], h[:, 0, 0] + h[:, 1, 1])
    change = np.minimum(abs(np.log(sizes / headers["resolution"])), _FARTHEST_SIZE)
    return {
        "other size": headers["textureless"] * (1 - sensed) * change**2,
        "upright": np.exp(_UPRIGHT * (np.cos(rotations) - 1)),
        "small": np.log(_PIXELS[1] / sizes.clip(*_PIXELS)),
    }


def _shared_light(lights: Array, explanations: Array, objects: Array) -> Array:
    """(N, 3): the frame's light as the other objects show it, each by its likeliest hypothesis."""
    sureness = expit(object_odds(explanations)) ** 4
    order = np.argsort(-sureness, kind="stable")
    best = order[np.unique(objects[order], return_index=True)[1]]
    weights = sureness[best] * (objects[:, None] != objects[best])
    shared: Array = weights @ lights[best] / (weights.sum(1, keepdims=True) + _OWN_LIGHT)
    return shared


def weighed(terms: Terms, weights: Mapping[str, float]) -> Array:
    total: Array = np.array([*weights.values()]) @ np.array([terms[name] for name in weights])
    return total


def weigh(terms: Terms, weights: Weights) -> tuple[Array, Array]:
    """Each hypothesis's log odds against both rivals at once, and its merit among others for its place."""
    clutter, stranger = (weighed(terms, weights[rival]) for rival in RIVALS)
    return -np.logaddexp(-clutter, -stranger), weighed(terms, weights["merit"])


def contributions(terms: Terms, weights: Weights, index: int) -> dict[str, float]:
    """For people: a hypothesis's log odds against each rival, and what each source of evidence adds."""
    added = {
        rival: {name: weight * terms[name][index] for name, weight in weights[rival].items()}
        for rival in RIVALS
    }
    evidence = {f"vs {rival}": float(sum(added[rival].values())) for rival in RIVALS}
    for source, names in SOURCES.items():
        evidence[source] = float(sum(added[rival].get(name, 0) for rival in RIVALS for name in names))
    return evidence
