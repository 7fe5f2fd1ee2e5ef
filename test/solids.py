"""A printed box, rendered exactly with its mask and depth. Its frame lies in the middle of its front."""

import numpy as np

import scenes
from objrec_ros.geometry.transforms import rigid

SIZE = np.array([0.16, 0.12, 0.10])
CENTRE = np.array([0, 0, -SIZE[2] / 2])
_PIXELS = 1500  # a metre, on the faces


def _face(seed, degrees):
    turn = np.diag([1, -1, -1]) @ scenes.pose(degrees=degrees)[:3, :3]
    width, height, thickness = np.abs(turn.T @ SIZE)
    picture = scenes.textured(seed, (round(width * _PIXELS), round(height * _PIXELS)))
    return picture, width, rigid(turn, CENTRE + turn[:, 2] * thickness / 2)


_TURNS = [(0, 0, 0), (0, 90, 0), (0, 180, 0), (0, -90, 0), (90, 0, 0), (-90, 0, 0)]
FACES = [_face(40 + seed, degrees) for seed, degrees in enumerate(_TURNS)]


def turned(about_y=0.0, about_x=0.0, roll=0.0, position=(0, 0, 0.45)):
    """Return camera-from-object with the box's centre at `position`."""
    return scenes.pose(position, (about_x, about_y, roll)) @ rigid(np.eye(3), -CENTRE)


def render(pose, seed=0, printed=True):
    """Return the photograph, the mask and the depth of the box at `pose`, before a wall.

    One that is not printed has faces of one colour, shaded by a light beside the camera.
    """
    image = scenes.backdrop()
    mask, depth = np.zeros(image.shape[:2], np.uint8), np.full(image.shape[:2], 1.5, np.float32)
    for picture, width, homography in FACES:
        face = pose @ homography
        if face[:3, 2] @ face[:3, 3] < -0.01:
            homography = scenes.projection(picture, width, face)
            if not printed:
                light = 0.6 + 0.4 * face[:3, 2] @ [0.5, -0.6, -0.6]
                picture = np.full_like(picture, np.multiply(light, (40, 90, 190)))
            covered = scenes.footprint(picture, homography) > 0.4
            image = scenes.paste(image, picture, homography)
            mask[covered], depth[covered] = 255, scenes.plane_depth(face)[covered]
    return scenes.photograph(image, seed), mask, depth
