"""What a search takes as a head start, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass

from objrec_ros.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Hint:
    """Where a view is expected: a track's prediction, or a neighbouring frame's match."""

    view: int  # its key in the view database
    homography: Floats  # (3, 3) from view coordinates to the image's pixels
    spread: float  # pixels: one standard deviation of the predicted position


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
    visible_fraction: float
    pairings: Pairings
    evidence: dict[str, float]  # discounted log likelihood ratio, by kind of feature
    runner_up: tuple[str, float] | None = None  # name and log odds of the best rival for this place
    image_size: tuple[int, int] = (0, 0)  # width, height

    def as_hint(self) -> Hint:
        """To try it again in the same image."""
        return Hint(self.view, self.view_homography, 1.0)
