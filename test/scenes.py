"""Seeded objects, and scenes in which their place is known exactly. The same seed gives the same picture.

poster = textured(1)
truth = similarity(poster, (320, 240), degrees=30, scale=0.8)
scene = photograph(paste(clutter(2), poster, truth))
"""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.geometry.camera import Camera

VGA = (640, 480)
CAMERA = Camera([[500, 0, 320], [0, 500, 240], [0, 0, 1]], VGA)


def textured(seed, size=(240, 180)):
    """Return a BGR picture like a printed package: overlapping shapes of all sizes, and letters."""
    rng = np.random.default_rng([seed, 1])
    image = _shapes(rng, size, count=size[0] * size[1] // 130, radii=(3, 45))
    for _ in range(size[0] * size[1] // 6000):
        word = "".join(rng.choice(list("ABEFGHKMNPRSTWXZ234578"), 4))
        place = (int(rng.integers(size[0])) - 30, int(rng.integers(size[1])))
        cv2.putText(image, word, place, cv2.FONT_HERSHEY_SIMPLEX, 0.7, _colour(rng), 2, cv2.LINE_AA)
    return cv2.GaussianBlur(image, (0, 0), 0.6)


def textureless(seed, size=(240, 200), backdrop=205):
    """Return (image, mask) of a part in one dark colour, with a lopsided outline and a hole."""
    rng = np.random.default_rng([seed, 2])
    count = int(rng.integers(7, 11))
    angles = (np.arange(count) + rng.uniform(-0.3, 0.3, count)) * 2 * np.pi / count
    radii = rng.permutation(np.linspace(0.24, 0.44, count))[:, None] * size
    centre = np.divide(size, 2)
    mask = np.zeros(size[::-1], np.uint8)
    cv2.fillPoly(mask, [np.int32(centre + radii * np.c_[np.cos(angles), np.sin(angles)])], 255)
    cv2.circle(mask, _point(centre + 0.55 * radii[0] * [1, 0]), min(size) // 6, 255, -1)
    cv2.circle(mask, _point(centre - 0.08 * min(size)), min(size) // 16, 0, -1)
    image = np.full((*mask.shape, 3), backdrop, np.uint8)
    image[mask > 0] = rng.permutation([rng.integers(20, 50), rng.integers(30, 90), rng.integers(90, 170)])
    return cv2.GaussianBlur(image, (0, 0), 0.7), mask


def clutter(seed, size=VGA):
    """Return a busy background that holds none of the objects."""
    rng = np.random.default_rng([seed, 3])
    image = _shapes(rng, size, count=size[0] * size[1] // 1200, radii=(6, 120))
    return cv2.GaussianBlur(image // 2 + 80, (0, 0), 1.0)


def backdrop(size=VGA, grey=190):
    """Return an empty table top, lit from one side."""
    shading = np.linspace(-12, 12, size[0])[None, :, None]
    return np.uint8(np.full((size[1], size[0], 3), grey) + shading)


def similarity(image, centre, degrees=0.0, scale=1.0):
    """Return the homography that puts `image`'s middle at `centre`, turned counter-clockwise."""
    middle = (np.array(image.shape[1::-1]) - 1) / 2
    affine = cv2.getRotationMatrix2D(tuple(middle), degrees, scale)
    affine[:, 2] += centre - middle
    return np.vstack([affine, [0, 0, 1]])


def pose(position=(0, 0, 0.5), degrees=(0, 0, 0)):
    """Return camera-from-object for an object facing the camera, then turned about its own x, y, z."""
    turn = Rotation.from_euler("XYZ", degrees, degrees=True).as_matrix()
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.diag([1.0, -1, -1]) @ turn, position
    return matrix


def projection(image, width, camera_from_object, camera=CAMERA):
    """Return the homography of `image` printed `width` metres wide: origin in its middle, x right, y up."""
    rows, columns = image.shape[:2]
    step = width / columns
    to_plane = [[step, 0, -step * (columns - 1) / 2], [0, -step, step * (rows - 1) / 2], [0, 0, 1]]
    homography = camera.k @ camera_from_object[:3, [0, 1, 3]] @ to_plane
    return homography / homography[2, 2]


def plane_depth(camera_from_object, camera=CAMERA):
    """Return the depth in metres of the object's plane z = 0, at every pixel."""
    pixels = np.indices(camera.size[::-1])[::-1].reshape(2, -1).T
    normal, origin = camera_from_object[:3, 2], camera_from_object[:3, 3]
    return np.float32(origin @ normal / (camera.rays(pixels) @ normal)).reshape(camera.size[::-1])


def footprint(image, homography, mask=None, size=VGA):
    """Return the share, from 0 to 1, of each scene pixel that the placed image covers."""
    cover = np.ones(image.shape[:2], np.float32) if mask is None else np.float32(mask > 0)
    return cv2.warpPerspective(cover, homography, size)


def paste(scene, image, homography, mask=None):
    """Return `scene` with `image`, or its masked part, drawn on top."""
    size = scene.shape[1::-1]
    scale = np.sqrt(cv2.contourArea(np.float32(corners(image, homography))) / np.prod(image.shape[:2]))
    if scale < 0.9:  # a lens blurs what it shrinks
        image = cv2.GaussianBlur(image, (0, 0), 0.5 * np.sqrt(scale**-2 - 1))
    warped = cv2.warpPerspective(image, homography, size, borderMode=cv2.BORDER_REPLICATE)
    cover = footprint(image, homography, mask, size)
    return cv2.blendLinear(warped, scene, cover, 1 - cover)


def photograph(scene, seed=0, noise=2.0, gain=0.9):
    """Return `scene` as a camera gives it: with another exposure, and noise."""
    grain = np.random.default_rng([seed, 4]).standard_normal(scene.shape, np.float32)
    return np.uint8(np.clip(gain * scene + noise * grain + 0.5, 0, 255))


def showing(image, mask=None, centre=(320, 240), degrees=20.0, scale=1.0, seed=0):
    """Return a photograph of one object in clutter."""
    return photograph(paste(clutter(seed), image, similarity(image, centre, degrees, scale), mask), seed)


def corners(image, homography):
    """Return where a homography puts the centres of `image`'s four corner pixels."""
    right, bottom = image.shape[1] - 1, image.shape[0] - 1
    points = np.array([[[0, 0], [right, 0], [right, bottom], [0, bottom]]], float)
    return cv2.perspectiveTransform(points, np.asarray(homography, float))[0]


def corner_error(image, found, truth):
    """Return the largest distance in pixels between the corners that two homographies give."""
    return np.linalg.norm(corners(image, found) - corners(image, truth), axis=1).max()


def pose_error(found, truth):
    """Return the distance in metres and the angle in degrees between two poses."""
    turn = Rotation.from_matrix(found[:3, :3] @ truth[:3, :3].T)
    return np.linalg.norm(found[:3, 3] - truth[:3, 3]), np.degrees(turn.magnitude())


def _shapes(rng, size, count, radii):
    image = np.full((size[1], size[0], 3), _colour(rng), np.uint8)
    # Small shapes are commoner and lie on top, which gives detail at every scale.
    for radius in np.sort(1 / rng.uniform(1 / radii[1], 1 / radii[0], count))[::-1]:
        centre = rng.uniform(0, size)
        if rng.random() < 0.4:
            axes = _point(radius * rng.uniform(0.5, 1.2, 2))
            cv2.ellipse(image, _point(centre), axes, rng.uniform(0, 180), 0, 360, _colour(rng), -1)
        else:
            polygon = np.int32(centre + rng.uniform(-1.5, 1.5, (rng.integers(3, 6), 2)) * radius)
            cv2.fillConvexPoly(image, cv2.convexHull(polygon), _colour(rng), cv2.LINE_AA)
    return image


def _colour(rng):
    return np.clip(rng.integers(0, 256) + rng.integers(-70, 70, 3), 0, 255).tolist()


def _point(xy):
    return round(xy[0]), round(xy[1])
