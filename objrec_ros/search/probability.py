"""From match quality to log odds. Features are not independent, so their raw sum is overconfident.

There are two routes to an object: its texture, and for a textureless view its shape. Each is a linear
function of a few terms, with fitted weights, and the odds of the two add up.
"""

from __future__ import annotations

import numpy as np

from objrec_ros import fitted
from objrec_ros.arrays import Array
from objrec_ros.search.claims import AGAINST, FINDS, FOR, LOOKS, MISFIT
from objrec_ros.search.records import COLOURS, DETAIL, EDGES, KEYPOINTS, KINDS, OUTLINE, PATCHES

Terms = dict[str, Array]

_RESOLVED = (18.0, 60.0)  # pixels per unit: colour samples blur into one another, and are all apart
_CERTAIN = 4.0  # log odds
_SIZE_SPREAD = 0.35  # of the logarithm of a textureless object's size, round the taught one


def terms_of(tallies: Array, hypotheses: Array, zoom: float, views: Array) -> Terms:
    """What the routes weigh, for N hypotheses with their tallies and their cached views.

    One pixel of the frame is `zoom` pixels of the camera.
    """
    support, looks = tallies[..., FOR].T, np.maximum(tallies[..., LOOKS].T, 1)
    net, misfit = (support + tallies[..., AGAINST].T) / (looks + 4), tallies[..., MISFIT].T / (looks + 2)
    colours, sizes = np.tanh(net[COLOURS]), hypotheses["size"]
    sizes_seen, patches = sizes * zoom, tallies[:, PATCHES : DETAIL + 1].sum(1)
    return {
        "constant": np.ones(len(tallies)),
        # Square roots discount each family: neighbouring features see much the same thing.
        **{KINDS[kind]: np.sqrt(support[kind]) for kind in (KEYPOINTS, PATCHES, EDGES)},
        "keypoints paired": np.log1p(tallies[:, KEYPOINTS, FINDS]),
        "outline": support[OUTLINE],  # already discounted along each line
        "colours": colours,
        "colour mean": net[COLOURS],
        "resolved colours": colours * np.log(sizes.clip(*_RESOLVED) / _RESOLVED[0]),
        "rarity": hypotheses["rarity"],
        "pattern": hypotheses["pattern"],
        "tint": patches[:, MISFIT] / (patches[:, FINDS] + 4),
        "examples": 1 - 1 / views["examples"],
        "light": misfit[COLOURS],
        "edges missed": misfit[EDGES],
        "outline missed": misfit[OUTLINE],
        "edges found": tallies[:, EDGES, FINDS] / (looks[EDGES] + 6),
        "size": np.log(sizes_seen / sizes_seen.clip(*views["resolutions"].T)),
    }


def priors(terms: Terms, textureless: Array, objects: int, textureless_views: int) -> dict[str, Array]:
    """log P(H) of each route, but for its constant. More objects and views give chance more tries."""
    size = terms["size"].clip(-1.0, 1.0)
    # There are more places for a small object, and so more chance matches.
    shape = (
        2 * np.minimum(size, 0) - size**2 / (2 * _SIZE_SPREAD**2) - 0.5 * np.log(max(textureless_views, 1))
    )
    return {
        # Weakly: a larger library gets no more seeds, only more deceptive ones.
        "texture": np.full(len(size), -0.15 * np.log(max(objects, 1))),
        "shape": np.where(textureless, shape, -np.inf),
    }


def log_odds(terms: Terms, priors: dict[str, Array]) -> Array:
    routes = fitted.numbers("calibration")
    texture, shape = (priors[route] + _weighed(terms, routes[route]) for route in ("texture", "shape"))
    # Past certainty, a cleaner outline says little more, and must not outshout another object's texture.
    shape = np.minimum(shape, _CERTAIN) + _CERTAIN * np.log1p(np.maximum(shape / _CERTAIN - 1, 0))
    odds: Array = np.logaddexp(texture, shape)
    return odds


def contest_terms(terms: Terms, priors: dict[str, Array]) -> Terms:
    """What tells apart the objects that claim one place. Edges count only if the two likeliest have them."""
    by_edges = np.isfinite(priors["shape"][:2]).all()
    odds = log_odds(terms, priors if by_edges else priors | {"shape": np.full(len(priors["shape"]), -np.inf)})
    return terms | {"odds": odds, "outline": terms["outline"] * by_edges}


def shared_odds(present: float, contest: Terms) -> Array:
    """Each contender's log odds, where `present` is the log odds that any of them is there."""
    merits = _weighed(contest, fitted.numbers("calibration")["contest"])
    shares = merits - np.logaddexp.reduce(merits)
    others = np.logaddexp.reduce(np.where(np.eye(len(shares), dtype=bool), -np.inf, shares), axis=1)
    odds: Array = shares + present - np.logaddexp(0, others + present)
    return odds


def _weighed(terms: Terms, weights: dict[str, float]) -> Array:
    weighed: Array = np.array(list(weights.values())) @ np.array([terms[name] for name in weights])
    return weighed
