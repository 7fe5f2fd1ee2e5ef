"""A calibrated camera: from points in its optical frame to pixels, and back to rays."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput

_COEFFICIENTS = {
    "plumb_bob": (5,),
    "rational_polynomial": (8, 12, 14),
    "equidistant": (4,),
}
_FOV_FOCAL_ERROR = 0.1  # data sheets round a field of view, and drivers crop it
_WIDEST = np.tan(np.radians(80))  # rays are points at z = 1, which a right angle has not
_WIDEST_LENS = np.tan(np.radians(85))  # focal lengths from the axis to the image's edge; a fisheye has 2
_LONGEST_LENS = 1e4  # image sides in a focal length: a field of view of 20 seconds of arc
_EYE, _ZERO = np.eye(3), np.zeros(3)
_STEPS = np.array([[[0, 0]], [[1, 0]], [[0, 1]]])
# The default of five iterations is pixels off in the corners of a wide lens. OpenCV 5 merged the two calls.
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-8)


class Camera:
    """Intrinsics in ROS's conventions: x right, y down, z forward; (0, 0) is the top-left pixel's centre.

    Args:
        k: The 3x3 camera matrix, or its nine terms row by row.
        size: Width and height of the images that `k` is for.
        distortion: Coefficients in OpenCV's order, as in `CameraInfo.d`. Those left out are zero.
        model: `plumb_bob`, `rational_polynomial`, or `equidistant` (also called `fisheye`).
        focal_error: Relative standard deviation of a focal length that was guessed, not calibrated.
    """

    def __init__(
        self,
        k: ArrayLike,
        size: tuple[int, int],
        distortion: ArrayLike | None = None,
        model: str = "plumb_bob",
        focal_error: float = 0.0,
    ) -> None:
        try:
            matrix = np.array(k, float).reshape(3, 3)
            width, height = (int(side) for side in size)
            coefficients = np.array([] if distortion is None else distortion, float).ravel()
        except (TypeError, ValueError, OverflowError) as error:
            raise BadInput(f"A camera needs a 3x3 matrix and a size (width, height): {error}") from error
        if not (np.isfinite(matrix).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0):
            raise BadInput("The camera is uncalibrated: its matrix has no focal length. Calibrate it.")
        if matrix[1, 0] != 0 or matrix[2].tolist() != [0, 0, 1]:
            raise BadInput("A camera matrix reads [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]. Is it transposed?")
        if min(width, height) <= 0:
            raise BadInput(f"A camera's size must be positive, not {width}x{height}.")
        if not 0 <= focal_error < 1:
            raise BadInput(f"focal_error is a share of the focal length, from 0 to 1, not {focal_error}.")
        self.k: Floats = matrix
        self.size = (width, height)
        self.model, self.distortion = _lens(model, coefficients)
        self.focal_error = float(focal_error)
        self.is_pinhole = self.model != "equidistant" and not self.distortion.any()
        self._k_inverse = np.linalg.inv(matrix)
        self.k.flags.writeable = self.distortion.flags.writeable = False

    @classmethod
    def from_fov(cls, degrees: float, size: tuple[int, int]) -> Camera:
        """Guess a camera from its horizontal field of view. Poses get a covariance to match."""
        if not 0 < degrees < 180:
            raise BadInput(f"A horizontal field of view lies between 0 and 180 degrees, not {degrees}.")
        width, height = size
        focal = width / 2 / np.tan(np.radians(degrees) / 2)
        k = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        return cls(k, size, focal_error=_FOV_FOCAL_ERROR)

    def project(self, points: ArrayLike) -> Floats:
        """Return the (N, 2) pixels of (N, 3) points in front of the camera."""
        xyz = np.ascontiguousarray(points, float).reshape(-1, 3)
        if self.is_pinhole or not len(xyz):
            xy = xyz[:, :2] / xyz[:, 2:]
        else:
            lens: Any = cv2.fisheye if self.model == "equidistant" else cv2
            xy = lens.projectPoints(xyz[:, None], _ZERO, _ZERO, _EYE, self.distortion)[0].reshape(-1, 2)
        return xy @ self.k[:2, :2].T + self.k[:2, 2]

    def rays(self, pixels: ArrayLike) -> Floats:
        """Return the (N, 3) points at z = 1 that (N, 2) pixels show."""
        uv = np.asarray(pixels, float).reshape(-1, 2)
        rays = uv @ self._k_inverse[:, :2].T + self._k_inverse[:, 2]
        if self.is_pinhole or not len(rays):
            return rays
        bent = np.ascontiguousarray(rays[:, None, :2])
        if self.model == "equidistant":
            straight = cv2.fisheye.undistortPoints(bent, _EYE, self.distortion)
        else:
            straight = _undistort(bent, _EYE, self.distortion, R=None, P=None, criteria=_CONVERGED)
        rays[:, :2] = straight.reshape(-1, 2)
        return rays

    def covers(self, pixels: Floats) -> bool:
        """Whether the lens model holds at all of (N, 2) pixels: in the corners it may fold over."""
        rays = self.rays(pixels)
        if not np.abs(rays).max(initial=0) < _WIDEST:
            return False
        if self.is_pinhole or not len(rays):
            return True
        # Beyond a fold the model may reach the same pixels again, so the way there must lead outward too.
        farthest = rays[np.argmax((rays * rays).sum(axis=1))]
        way = self.project(np.linspace([0, 0, 1], farthest, 32)) - self.k[:2, 2]
        outward = np.diff(np.hypot(*way.T)).min() >= 0
        return bool(outward and np.abs(self.project(rays) - pixels).max() < 0.5)

    def magnification(self, pixels: Floats) -> Floats:
        """Return how far each of (N, 2) pixels moves with its ray's x and y: (N, 2, 2), or (2, 2) for all."""
        if self.is_pinhole:
            return self.k[:2, :2]
        here, right, below = self.rays(pixels + _STEPS)[:, :2].reshape(3, -1, 2)
        return np.linalg.inv(np.stack([right - here, below - here], axis=2))

    def resized(self, size: tuple[int, int]) -> Camera:
        """Return this camera for its images scaled to `size`."""
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        scaling = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return Camera(scaling @ self.k, size, self.distortion, self.model, self.focal_error)

    def for_image(self, shape: tuple[int, ...]) -> Camera:
        """Return this camera for an image of (height, width, ...), which may be scaled but not cropped.

        Refuses numbers that no lens has. The constructor does not, since a library may hold such a camera.
        """
        focal, centre = self.k.diagonal()[:2], self.k[:2, 2]
        reach = np.maximum(np.abs(centre), np.abs(self.size - centre))  # pixels to the farther edge
        too_wide = (reach / _WIDEST_LENS > focal).any() and not self.focal_error  # a guess says its angle
        if too_wide or focal.max() > _LONGEST_LENS * max(self.size):
            raise BadInput(
                "The camera is uncalibrated: no lens has fx, fy = {:.4g}, {:.4g} and cx, cy = {:.4g}, {:.4g} "
                "on {}x{} pixels. Give all four in pixels, not in millimetres or shares of the image, "
                "or calibrate it.".format(*focal, *centre, *self.size)
            )
        height, width = shape[:2]
        if (width, height) == self.size:
            return self
        if abs(self.size[1] * width / self.size[0] - height) > 1:
            raise BadInput(
                f"The camera is calibrated for {self.size[0]}x{self.size[1]}, but the image is "
                f"{width}x{height}, which has another shape. Calibrate it at the size in use."
            )
        return self.resized((width, height))

    def to_dict(self) -> dict[str, Any]:
        """Return the constructor's arguments as plain values, fit for JSON."""
        return {
            "k": self.k.tolist(),
            "size": list(self.size),
            "distortion": self.distortion.tolist(),
            "model": self.model,
            "focal_error": self.focal_error,
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Camera:
        """Undo `to_dict`."""
        return cls(**fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Camera) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(self.size)

    def __repr__(self) -> str:
        return f"Camera({', '.join(f'{name}={value!r}' for name, value in self.to_dict().items())})"


def _lens(model: str, given: Floats) -> tuple[str, Floats]:
    """Return a model's proper name and its full set of coefficients."""
    model = "equidistant" if model == "fisheye" else model
    if model not in _COEFFICIENTS:
        if given.any():
            raise BadInput(f"Unknown distortion model {model!r}. Use one of: {', '.join(_COEFFICIENTS)}.")
        model = "plumb_bob"  # drivers of rectified cameras often leave the name empty
    if model == "plumb_bob" and given[5:].any():
        model = "rational_polynomial"  # drivers and OpenCV's files label it so, and image_geometry goes by D
    counts = [count for count in _COEFFICIENTS[model] if not given[count:].any()]
    if not np.isfinite(given).all() or not counts:
        most = _COEFFICIENTS[model][-1]
        raise BadInput(f"The {model} model takes at most {most} finite coefficients, not {given.tolist()}.")
    return model, np.concatenate([given, np.zeros(counts[0])])[: counts[0]]
