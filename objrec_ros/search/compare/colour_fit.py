"""Colour as evidence, cell by cell: the light, the pattern, foreign hues, and contrast with the backdrop."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, Bytes, f4
from objrec_ros.features.opponent import opponent
from objrec_ros.kernel import kernel
from objrec_ros.model.overlay import AGREES, CONTRADICTED, HIDDEN, UNKNOWN
from objrec_ros.model.portrait import CELLS, HUELESS, PORTRAIT_SIDE, SHAPE_ONLY
from objrec_ros.search.records import Record

# All in opponent colours, where 0.3 of a hue is a fifth more of one channel.
_NOISE = f4([0.5, 0.2, 0.24])  # between two sights of one colour: brightness, redness and blueness
_OTHER_HUE = 0.3  # a cell whose hue is this far off is half foreign
_LAX = 0.7  # cameras differ most on strong colours, so a hue's error is divided by 1 + _LAX * its strength
_FADING = 2.0  # the factor by which glare or a camera may weaken or strengthen all hues
_SHADING = f4([0.5, 1, 1])  # brightness counts for less in a pattern, since shadows change it
_FLAT = 0.002  # the variance of a pattern that is only noise
_UNSEEN = 0.03  # the density of a colour that is nowhere round the object
_CELL = PORTRAIT_SIDE // CELLS  # pixels
_INNER, _AROUND = 0.6, 0.05  # the cover above which a cell is the object's own, and below which it is not

COLOUR_FIT = np.dtype(
    [
        ("light", "f8", 3),  # what the scene adds to the taught colours, on average
        ("pattern", "f8"),  # the correlation of the agreeing cells, times their share of the object
        ("foreign", "f8"),  # the share of the visible cells with a hue that no light explains
        ("contrast", "f8"),  # the mean surprise of its colours to its surroundings, in nats
        ("absent", "f8"),  # the share of the object in whose place the backdrop shows
    ]
)


def colour_fits(crops: Bytes, portraits: Array, states: Array, distrusts: Array) -> Array:
    """A COLOUR_FIT record for each crop under its PORTRAIT, whose cells have (N, CELLS², 4) `states`.

    Cells that seemed hidden and show the backdrop become contradicted.
    """
    fits = np.empty(len(crops), COLOUR_FIT)
    work = np.empty((2, 3, CELLS**2), np.float32), np.empty((3, CELLS**2), np.float32)
    _fit_all(crops, portraits, states, distrusts, work, fits)
    return fits


@kernel
def _fit_all(
    crops: Array, portraits: Array, states: Array, distrusts: Array, work: tuple[Array, Array], fits: Array
) -> None:
    (seen, taught), (agreeing, other) = (work[0][0], work[0][1]), (work[1][0], work[1][1])
    for n in range(len(crops)):
        picture, cover, fit = portraits[n].picture[:], portraits[n].cover, fits[n]
        _cell_colours(crops[n], picture, seen)
        _cell_colours(picture, picture, taught)
        for cell in range(CELLS**2):
            agreeing[cell] = cover[cell] * states[n, cell, AGREES] + f4(1e-6)
            other[cell] = (cover[cell] < _AROUND) * (1 - states[n, cell, UNKNOWN]) + f4(1e-6)
        _likeness_to_surroundings(seen, cover[:], other, work[1][2])
        _judge_surroundings(work[1][2], cover[:], states[n], fit)
        if distrusts[n] > HUELESS:
            seen[1:], taught[1:] = 0, 0
        for cell in range(CELLS**2):
            other[cell] = (cover[cell] > _INNER) * (states[n, cell, AGREES] + states[n, cell, CONTRADICTED])
        fit.foreign = _foreign_share(seen, taught, agreeing, other)
        fit.pattern = _correlation(seen, taught, agreeing) * _total(agreeing) / (_total(cover[:]) + 1e-3)
        lax = 1 + _LAX * np.hypot(_mean(taught[1], agreeing), _mean(taught[2], agreeing))
        for i in range(3):
            change = _mean(seen[i], agreeing) - _mean(taught[i], agreeing)
            fit.light[i] = 0.0 if distrusts[n] > SHAPE_ONLY else change / lax if i else change


@kernel
def _cell_colours(picture: Array, portrait: Array, colours: Array) -> None:
    """(3, cells) mean colours: of the object's own pixels where a cell has any."""
    for cell in range(CELLS**2):
        top, left = cell // CELLS * _CELL, cell % CELLS * _CELL
        a = b = c = total = f4(0)
        for y in range(top, top + _CELL):
            for x in range(left, left + _CELL):
                weight, (brightness, redness, blueness) = (
                    f4(portrait[y, x, 3]) + f4(1),
                    opponent(picture[y, x]),
                )
                a, b, c = a + weight * brightness, b + weight * redness, c + weight * blueness
                total += weight
        colours[0, cell], colours[1, cell], colours[2, cell] = a / total, b / total, c / total


@kernel
def _total(weights: Array) -> float:
    total = f4(0)
    for weight in weights:
        total += weight
    return total


@kernel
def _mean(values: Array, weights: Array) -> float:
    total = f4(0)
    for i in range(len(values)):
        total += values[i] * weights[i]
    return total / _total(weights)


@kernel
def _likeness_to_surroundings(seen: Array, cover: Array, around: Array, likeness: Array) -> None:
    """For each cell of the object: the share of the cells round it that have its colour."""
    a, b, c, count = seen[0], seen[1], seen[2], _total(around)
    for cell in range(len(cover)):
        alike = f4(0)
        for i in range(len(around) if cover[cell] > 0 else 0):
            squared = ((a[i] - a[cell]) / _NOISE[0]) ** 2 + ((b[i] - b[cell]) / _NOISE[1]) ** 2
            root = f4(1) / (f4(1) + (squared + ((c[i] - c[cell]) / _NOISE[2]) ** 2) * f4(0.2))
            alike += around[i] * root * root * root  # Student's t, for its heavy tails
        likeness[cell] = alike / count


@kernel
def _judge_surroundings(likeness: Array, cover: Array, states: Array, fit: Record) -> None:
    """Set `contrast` and `absent`. A cell that shows what lies all round is not hidden: nothing is there."""
    surprise = agreeing = absent = 0.0
    for cell in range(len(cover)):
        state, backdrop = states[cell], likeness[cell] ** 2
        surprise -= cover[cell] * state[AGREES] * np.log(likeness[cell] + _UNSEEN)
        agreeing += cover[cell] * state[AGREES]
        absent += cover[cell] * (state[HIDDEN] + state[CONTRADICTED]) * backdrop
        state[CONTRADICTED] += state[HIDDEN] * backdrop
        state[HIDDEN] *= 1 - backdrop
    fit.contrast, fit.absent = surprise / (agreeing + 1e-4), absent / (_total(cover) + 1e-3)


@kernel
def _correlation(seen: Array, taught: Array, weights: Array) -> float:
    product = own = other = 0.0
    for i in range(3):
        seen_mean, taught_mean = _mean(seen[i], weights), _mean(taught[i], weights)
        for cell in range(len(weights)):
            a, b = _SHADING[i] * (seen[i, cell] - seen_mean), _SHADING[i] * (taught[i, cell] - taught_mean)
            product, own, other = (
                product + weights[cell] * a * b,
                own + weights[cell] * b * b,
                other + weights[cell] * a * a,
            )
    noise = _FLAT * _total(weights)
    return product / np.sqrt((own + noise) * (other + noise))


@kernel
def _foreign_share(seen: Array, taught: Array, agreeing: Array, visible: Array) -> float:
    """Hues are compared after one shift and one gain, which the agreeing cells set."""
    seen_energy = taught_energy = 0.01 * _total(agreeing)
    for cell in range(len(agreeing)):
        seen_energy += agreeing[cell] * (seen[1, cell] ** 2 + seen[2, cell] ** 2)
        taught_energy += agreeing[cell] * (taught[1, cell] ** 2 + taught[2, cell] ** 2)
    gain = np.sqrt(min(max(np.sqrt(seen_energy / taught_energy), 1 / _FADING), _FADING))  # half goes to each
    red = _mean(seen[1], agreeing) / gain - _mean(taught[1], agreeing) * gain
    blue = _mean(seen[2], agreeing) / gain - _mean(taught[2], agreeing) * gain
    foreign = 0.0
    for cell in range(len(agreeing)):
        squared = (seen[1, cell] / gain - taught[1, cell] * gain - red) ** 2
        squared += (seen[2, cell] / gain - taught[2, cell] * gain - blue) ** 2
        squared /= (1 + _LAX * np.sqrt(taught[1, cell] ** 2 + taught[2, cell] ** 2)) ** 2
        foreign += visible[cell] * squared / (squared + _OTHER_HUE**2)
    return foreign / (_total(visible) + 1)
