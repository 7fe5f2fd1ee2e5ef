"""Printed things that are easily mistaken for one another, and pictures of them. Each takes a generator."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros import Camera

K = np.array([[525, 0, 319.5], [0, 525, 239.5], [0, 0, 1]])
CAMERA = Camera(K, (640, 480))


def packet(rng, width=240, height=300):
    image = np.full((height, width, 3), rng.integers(60, 220, 3), np.uint8)
    for _ in range(40):
        (a, b, c), (p, q, r) = (
            rng.integers(0, 256, (3, 3)).tolist(),
            rng.integers(0, [width, height], (3, 2)).tolist(),
        )
        cv2.circle(image, p, int(rng.integers(3, 18)), a, -1, cv2.LINE_AA)
        cv2.rectangle(image, q, (q + rng.integers(4, 30, 2)).tolist(), b, -1)
        cv2.putText(image, word(rng, 3).upper(), r, 0, 0.6, c, 2, cv2.LINE_AA)
    return image


def word(rng, length):
    return "".join(rng.choice(list("eeettaaooinnsshrrdlcumwfgypb"), length))


def page(rng):
    image = np.full((400, 300, 3), 240, np.uint8)
    for y in range(30, 385, 16):
        cv2.putText(
            image[:, :285],
            " ".join(word(rng, n) for n in rng.integers(2, 8, 12)),
            (15, y),
            0,
            0.42,
            (20,) * 3,
            1,
            cv2.LINE_AA,
        )
    return image


def keypad(rng):
    image = np.full((134, 390, 3), 25, np.uint8)
    for y, x in np.ndindex(4, 12):
        image[32 * y + 5 : 32 * y + 33, 32 * x + 5 : 32 * x + 33] = 70
        cv2.putText(
            image, chr(rng.integers(65, 91)), (32 * x + 11, 32 * y + 24), 0, 0.5, (240,) * 3, 1, cv2.LINE_AA
        )
    return image


def backdrop(rng):
    return cv2.resize(rng.integers(90, 150, (6, 8, 3), np.uint8), (640, 480), interpolation=cv2.INTER_CUBIC)


def noisy(rng, image):
    return np.uint8(np.clip(cv2.GaussianBlur(image, (0, 0), 0.6) + rng.normal(0, 2, image.shape), 0, 255))


def facing(place, turn=(0, 0, 0)):
    """Camera-from-object for a flat object, turned by a rotation vector in degrees."""
    pose = np.eye(4)
    pose[:3] = np.c_[Rotation.from_rotvec(np.radians(turn)).as_matrix() * [1, -1, -1], place]
    return pose


def anywhere(rng, near=0.35, far=0.6):
    return facing(rng.uniform([-0.08, -0.04, near], [0.08, 0.04, far]), rng.uniform(-1, 1, 3) * [30, 30, 60])


def draw(scene, face, width, pose):
    """Return the scene with a flat face in it, and that face's mask."""
    (h, w), step = face.shape[:2], width / face.shape[1]
    to_image = (
        K @ pose[:3, [0, 1, 3]] @ [[step, 0, -step * (w - 1) / 2], [0, -step, step * (h - 1) / 2], [0, 0, 1]]
    )
    face = cv2.GaussianBlur(face, (0, 0), 0.4 * pose[2, 3] / K[0, 0] / step)
    cover = cv2.warpPerspective(np.ones((h, w), np.float32), to_image, (640, 480))[..., None]
    warped = cv2.warpPerspective(face, to_image, (640, 480), borderMode=cv2.BORDER_REPLICATE)
    return np.uint8(warped * cover + scene * (1 - cover)), np.uint8(cover[..., 0] > 0.5)


def shown(rng, face, width=0.12, pose=None):
    return noisy(
        rng,
        draw(backdrop(rng), face, width, facing((0, 0, 2.4 * width), (0, 0, 7)) if pose is None else pose)[0],
    )
