"""What the fitting scripts share."""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.special import expit

from objrec_ros import fitted
from objrec_ros.features.descriptors import LENGTH, to_bytes
from objrec_ros.features.vocabulary import Vocabulary


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of labelled sets")
    return parser


def unlabelled_pictures(data, posters):
    """The milieu and some posters: pictures that are in no scene of any set."""
    paths = sorted(data.glob("milieu/*.jpg")) + sorted(data.glob("distractors/*.jpg"))[-posters:]
    return [cv2.imread(str(path)) for path in paths]


def photographed(picture, rng, max_tilt):
    """`picture` as another camera might see it, and the 2 × 3 map that took it there."""

    def turn():
        return cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2]

    linear = (
        rng.uniform(0.45, 1) * turn() @ np.diag([1, np.cos(np.radians(rng.uniform(0, max_tilt)))]) @ turn()
    )
    centre = np.array(picture.shape[1::-1]) / 2
    warp = np.c_[linear, centre - linear @ centre]
    large = cv2.warpAffine(picture, 2 * warp + [0, 0, 0.5], picture.shape[1::-1] * np.array(2))
    seen = cv2.GaussianBlur(cv2.resize(large, picture.shape[1::-1]), (0, 0), rng.uniform(0.3, 1.2))
    seen = 255 * rng.uniform(0.5, 1.1) * (seen / 255) ** rng.uniform(0.6, 1.5) + rng.normal(0, 3, seen.shape)
    _, jpeg = cv2.imencode(".jpg", seen.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 80])
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR), warp


def labelled_examples(folder, every=1):
    """Yield (name, picture, mask) for the examples of a set."""
    for example in json.loads((folder / "truth.json").read_text())["train"][::every]:
        picture = cv2.imread(str(folder / example["image"]))
        whole = np.full(picture.shape[:2], 255, np.uint8)
        yield (
            example["name"],
            picture,
            cv2.imread(str(folder / example["mask"]), 0) if "mask" in example else whole,
        )


def composite(picture, mask, background, rng, max_tilt, size=240):
    """An object photographed before another background, and the 3 × 3 map from its picture."""
    x, y, w, h = cv2.boundingRect(mask)
    zoom = min(size / max(w, h), 1.5)
    background = cv2.resize(background, (640, 480), interpolation=cv2.INTER_AREA)
    place = np.array([[zoom, 0, 320 - zoom * (x + w / 2)], [0, zoom, 240 - zoom * (y + h / 2)], [0, 0, 1]])
    smooth = cv2.GaussianBlur(picture, (0, 0), 0.3 / zoom)
    placed, cover = (cv2.warpAffine(a, place[:2], (640, 480)) for a in (smooth, mask))
    seen, warp = photographed(placed, rng, max_tilt)
    alpha = cv2.warpAffine(cover, warp, (640, 480))[..., None] / 255
    return np.uint8(alpha * seen + (1 - alpha) * background), np.vstack([warp, [0, 0, 1]]) @ place


def fit_projection(values, differences):
    """Whiten the differences between two sightings of a feature; keep the directions that then vary most."""
    scale = values.std(0) + 1e-3
    within = np.cov((differences / scale).T)
    within += 0.15 * np.trace(within) / len(within) * np.eye(len(within))
    directions = eigh(np.cov((values / scale).T), within)[1][:, -LENGTH:]
    projection = np.ascontiguousarray(directions / scale[:, None], np.float32)
    return {"projection": projection, "centre": values.mean(0) @ projection}


def fit_vocabulary(descriptors, words):
    """K-means for the branches and for what they leave; then each of the two in turn, given the other."""
    points = descriptors.astype(np.float32)
    branches, branch = kmeans2(points, words, 10, minit="points", seed=0)
    leaves, _ = kmeans2(points - branches[branch], words, 10, minit="points", seed=0)
    for _ in range(20):
        cells = Vocabulary.of(to_bytes(branches), to_bytes(leaves)).nearest_cells(descriptors, 1)
        branch, leaf = np.divmod(cells[:, 0], words)
        branches = means(points - leaves[leaf], branch, words)
        leaves = means(points - branches[branch], leaf, words)
    return {"branches": to_bytes(branches), "leaves": to_bytes(leaves)}


def means(points, labels, count):
    sums = np.column_stack([np.bincount(labels, column, count) for column in points.T])
    return sums / np.bincount(labels, minlength=count).clip(1)[:, None]


def fit_logistic(terms, right, offset=0.0, weights=1.0, ridge=1e-3):
    """Coefficients for the columns of `terms` that best predict `right`."""
    scale = np.sqrt((terms**2).mean(0)) + 1e-9
    scaled = terms / scale

    def loss(w):
        logit = scaled @ w + offset
        value = np.sum(weights * (np.logaddexp(0, logit) - right * logit)) + ridge * w @ w
        return value, scaled.T @ (weights * (expit(logit) - right)) + 2 * ridge * w

    return minimize(loss, np.zeros(terms.shape[1]), jac=True, method="BFGS").x / scale


def save_numbers(name, groups):
    rounded = {group: {k: round(float(v), 4) for k, v in values.items()} for group, values in groups.items()}
    (fitted.FOLDER / f"{name}.json").write_text(json.dumps(rounded, indent=2) + "\n")
    print(json.dumps(rounded))


def save_tables(name, **tables):
    np.savez_compressed(fitted.FOLDER / f"{name}.npz", **tables)
