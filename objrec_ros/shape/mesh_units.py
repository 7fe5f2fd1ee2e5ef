"""From a mesh file's numbers to metres."""

from __future__ import annotations

from objrec_ros.errors import BadInput

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_USUAL = (0.005, 2.0)  # metres along the longest side: what is believed without the user's word
_POSSIBLE = (0.001, 20.0)  # metres: past these, even a given unit is a slip


def check_unit(unit: str | None) -> None:
    if unit is not None and not (isinstance(unit, str) and unit in METRES):
        raise BadInput(f"A mesh's unit is one of {', '.join(METRES)}, not {unit!r:.40}.")


def metres_per_unit(length: float, given: str | None, stated: float | None) -> float:
    """Return the scale of a mesh whose longest side is `length`, or refuse if its size is implausible.

    The user's `given` unit overrules the metres per unit `stated` by the file. Without either, it is metres.
    """
    scale = METRES[given] if given else stated or 1.0
    least, most = _POSSIBLE if given else _USUAL
    if least <= length * scale <= most:
        return scale
    fitting = [
        f"{unit} ({length * metres:.3g} m)"
        for unit, metres in sorted(METRES.items(), key=lambda each: each[1])
        if _USUAL[0] <= length * metres <= _USUAL[1]
    ]
    source = f"In {given}" if given else "In the file's own unit" if stated else "Without a unit, in metres,"
    cure = f"The unit that would fit is {' or '.join(fitting)}: give it." if fitting else "No unit would fit."
    if not given and _POSSIBLE[0] <= length * scale <= _POSSIBLE[1] and scale == 1:
        cure += " If that size is right, give m."
    raise BadInput(f"{source} the mesh is {length * scale:.4g} m long, which is implausible. {cure}")
