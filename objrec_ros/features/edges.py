"""The thin edges of a taught picture. A scene's edges are only sought where a hypothesis predicts them."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes

_BLUR = 0.85  # pixels
_FAINTEST = 9  # Sobel magnitude: a step of about 3 grey levels
_SOBEL_GAIN = 4  # Sobel magnitude for each grey level across two pixels
_BORDER = 2  # pixels without edges

# `strength` is grey levels across two pixels, and 0 off an edge. `direction` is the gradient's, in 256ths
# of a turn; `offset` is the distance along it from the pixel's centre to the edge, in 128ths of a pixel.
EDGEL = np.dtype([("strength", "u1"), ("direction", "u1"), ("offset", "i1")])

# Dark objects are as common as bright ones, so contrast is measured on LIFT * sqrt(grey level + SHADOW).
LIFT, SHADOW = 20.5, 16.0
_LIFTED = (LIFT * (np.sqrt(np.arange(256) + SHADOW) - np.sqrt(SHADOW))).astype(np.float32)


def find_edges(picture: Bytes) -> Array:
    """(H, W) EDGEL records of a BGR or grey picture. At each pixel the channel with most contrast counts."""
    lifted = cv2.GaussianBlur(_LIFTED[picture], (5, 5), _BLUR)
    slopes = np.atleast_3d(cv2.Sobel(lifted, -1, 1, 0) + np.complex64(1j) * cv2.Sobel(lifted, -1, 0, 1))
    gradient = np.take_along_axis(slopes, abs(slopes).argmax(2)[..., None], 2)[..., 0]
    across, down = gradient.real.astype(np.int16), gradient.imag.astype(np.int16)
    thin = cv2.Canny(across, down, _FAINTEST, 2 * _FAINTEST, L2gradient=True)
    y, x = np.array(np.nonzero(thin[_BORDER:-_BORDER, _BORDER:-_BORDER])) + _BORDER
    strength, normal = abs(gradient[y, x]), np.exp(1j * np.angle(gradient[y, x]))
    # The edge lies at the top of a parabola through the gradients of the pixels on either side.
    i = (abs(normal.real) > abs(normal.imag)).astype(int)
    before, after = (abs((gradient[y + way * (1 - i), x + way * i] / normal).real) for way in (-1, 1))
    peak = (after - before) / (2 * np.maximum(2 * strength - before - after, abs(after - before) + 1))
    edgels = np.zeros(thin.shape, EDGEL)
    edgels["strength"][y, x] = np.minimum(strength / _SOBEL_GAIN + 1, 255)
    edgels["direction"][y, x] = np.rint(np.angle(normal) * 128 / np.pi) % 256
    edgels["offset"][y, x] = 128 * peak * np.where(i, normal.real, normal.imag)
    return edgels
