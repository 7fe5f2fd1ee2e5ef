"""What a search takes as a head start, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from objrec_ros.arrays import Floats, Ints
from objrec_ros.geometry.homography import local_scale
from objrec_ros.model.overlay import Overlay

_MOST_RIVALS, _HOPELESS_RIVAL = 3, -5.0  # that are worth trying again, and the log odds of one that is not
_MOTION = 0.15  # units by which an object may move from one frame to the next


@dataclass(frozen=True, eq=False)
class Hint:
    """Where a view is expected: a track's prediction, or a neighbouring frame's match."""

    view: int  # its key in the view database
    homography: Floats  # (3, 3) from view coordinates to the image's pixels
    spread: float  # pixels: one standard deviation of the predicted position
    support: float = 0.0  # log odds that evidence from outside the picture adds, such as a fit in depth


class Rival(NamedTuple):
    """Another object that might be in the place of a match."""

    name: str
    log_odds: float
    hint: Hint  # to try it again


@dataclass(frozen=True, eq=False)
class Pairings:
    """N probed points of taught examples, and where each was found."""

    example_id: Ints  # (N,)
    taught: Floats  # (N, 2) pixels of that example
    seen: Floats  # (N, 2) pixels of the image
    # (N, 2, 2): `whitening @ (seen - truth)` has unit variance. An edge point is only known
    # across its edge, so its second row is zero.
    whitening: Floats


@dataclass(frozen=True, eq=False)
class Match:
    """One view aligned with one place in an image. All pixels are the caller's own."""

    name: str
    view: int  # its key in the view database
    view_homography: Floats  # (3, 3) from view coordinates to the image
    example_id: int  # the example of that view which the match is most like
    homography: Floats  # (3, 3) from that example's pixels to the image
    outline: Floats  # (N, 2) of the whole object, hidden parts too
    log_odds: float  # calibrated, and shared with rivals for the same place
    visible_fraction: float  # neither hidden nor outside the image
    pairings: Pairings
    evidence: dict[str, float]  # what each kind of evidence adds to the log odds
    rivals: tuple[Rival, ...] = ()  # best first
    overlay: Overlay | None = None
    found_fraction: float = 1.0  # of the features that a clear sight of the same side would show
    other_faces: tuple[Match, ...] = ()  # of the same instance; its outline takes them in

    @property
    def runner_up(self) -> tuple[str, float] | None:
        """The name and log odds of the best rival."""
        return self.rivals[0][:2] if self.rivals else None

    def as_hint(self) -> Hint:
        """To try it again in the same image."""
        return Hint(self.view, self.view_homography, 1.0)

    def hints(self, rough: bool = False) -> list[Hint]:
        """To try it again with its other faces and its close rivals; if `rough`, in the next frame."""
        rivals = (rival.hint for rival in self.rivals[:_MOST_RIVALS] if rival.log_odds > _HOPELESS_RIVAL)
        hints = [self.as_hint(), *(face.as_hint() for face in self.other_faces), *rivals]
        return (
            [replace(hint, spread=_MOTION * local_scale(hint.homography)) for hint in hints]
            if rough
            else hints
        )
