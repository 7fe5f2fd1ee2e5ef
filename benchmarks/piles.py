#!/usr/bin/env python3
"""Teach a bracket, a flange and a gear from STL files, and find them in rendered piles, with depth.

The piles have what the taught renderings lack: a lamp at any side, cast shadows, gloss, blur, and a depth
sensor's noise and holes. A part is posed if it is within 2 mm and 3 degrees, symmetries aside.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from parts import all_parts, stl_of
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from objrec_ros import Camera, MeshFile, Recognizer
from objrec_ros.geometry.raster import rasterize
from objrec_ros.geometry.transforms import apply, difference, inverse, rigid, unit
from objrec_ros.model.mesh import Mesh
from objrec_ros.shape.rendering import Renderer, openness

CAMERA = Camera.from_fov(55, (640, 480))
CAMERA = Camera(CAMERA.k, CAMERA.size)  # as if calibrated
VISIBLE = 0.7  # share of a part that must show for it to count
MOST_SHIFT, MOST_ROTATION = 0.002, np.radians(3)
FLOOR = Mesh(
    np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * 0.6, np.array([[0, 1, 2], [0, 2, 3]])
)
FROM_ABOVE = rigid(np.diag([1.0, -1, -1]), [0, 0, 50])  # so far up that its rays are parallel
HEIGHT_MAP = Camera([[25_000, 0, 100], [0, 25_000, 100], [0, 0, 1]], (200, 200))  # 2 mm a pixel


@dataclass(frozen=True)
class Label:
    name: str
    pose: np.ndarray  # camera-from-object
    mask: np.ndarray  # the pixels where it is seen
    visible: float  # their share of the whole part


@dataclass(frozen=True)
class Pile:
    image: np.ndarray
    depth: np.ndarray  # uint16 millimetres
    labels: list[Label]


def drop(meshes, rng, spread):
    """Return a floor-from-object pose for each mesh, lowered in turn until it touches what lies there."""
    heights, poses = np.zeros(HEIGHT_MAP.size), []
    upside_down = np.diag([1.0, 1, -1, 1])
    for mesh in meshes:
        tries = []
        for rotation in Rotation.random(6, random_state=rng).as_matrix():
            pose = rigid(rotation, np.r_[rng.uniform(-spread, spread, 2), 0] - rotation @ mesh.box[0])
            top, bottom = (
                FROM_ABOVE[2, 3]
                - rasterize(apply(FROM_ABOVE @ side, mesh.vertices), mesh.faces, HEIGHT_MAP).depth
                for side in (pose, upside_down @ pose)
            )
            lift = (heights + bottom).max()
            pose[2, 3] += lift
            tries.append((lift, pose, top + lift))
        _, pose, top = min(tries, key=lambda each: each[0])  # things settle low
        heights = np.maximum(heights, top)
        poses.append(pose)
    return poses


def looking_down(rng, most_tilt, distance):
    """Return a camera-from-floor pose that looks at the floor's middle."""
    angles = [rng.uniform(0, 360), 180 + rng.uniform(0, most_tilt), rng.uniform(0, 360)]
    return rigid(Rotation.from_euler("zxz", angles, degrees=True).as_matrix(), [0, 0, distance])


def sunlit(points, meshes, lamp):
    """Return whether the lamp, a camera at the lamp-from-floor pose, sees (H, W, 3) points."""
    camera = Camera.from_fov(20, (900, 900))
    nearest = np.min([rasterize(apply(lamp, m.vertices), m.faces, camera).depth for m in meshes], axis=0)
    seen = apply(lamp, points)
    x, y = np.rint(camera.project(seen)).astype(int).clip(0, 899).T
    return seen[..., 2] < nearest[y, x].reshape(points.shape[:2]) + 0.002


def sensed(depth, facing, rng, noise):
    """Millimetres as a depth camera gives them: noisy, with holes at grazing angles and at some steps."""
    blotches = cv2.GaussianBlur(rng.normal(size=depth.shape), (0, 0), 1.5)
    blotches /= blotches.std()
    at_step = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0.008
    holes = (facing < 0.2) | (at_step & (blotches > 0)) | (rng.random(depth.shape) < 0.02)
    error = noise * (blotches + rng.normal(size=depth.shape)) / np.sqrt(2)
    return np.where(holes, 0, np.rint(1000 * (depth + error))).astype(np.uint16)


def make_pile(meshes, seed, count=9, spread=0.075, noise=0.0007):
    """Render `count` of the named meshes, heaped within `spread` metres, with `noise` metres on the depth."""
    rng = np.random.default_rng(seed)
    names = rng.choice(list(meshes), count).tolist()
    poses = drop([meshes[name] for name in names], rng, spread)
    placed = [meshes[name].moved(pose) for name, pose in zip(names, poses)]
    view, lamp = looking_down(rng, 25, rng.uniform(0.42, 0.6)), looking_down(rng, 50, 1.0)
    fine = CAMERA.resized((2 * CAMERA.size[0], 2 * CAMERA.size[1]))
    depth = np.full(fine.size[::-1], np.inf, np.float32)
    normals, owner, areas = np.zeros((*depth.shape, 3), np.float32), np.zeros(depth.shape, int), []
    for number, mesh in enumerate([*placed, FLOOR]):
        layers = Renderer(mesh).layers(view, fine)
        nearer = layers.depth < depth
        depth[nearer], normals[nearer], owner[nearer] = layers.depth[nearer], layers.normals[nearer], number
        areas.append(np.isfinite(layers.depth).sum())
    rays = fine.rays(np.indices(depth.shape)[::-1].reshape(2, -1).T).reshape(normals.shape).astype(np.float32)
    to_eye, to_lamp = -unit(rays), -view[:3, :3] @ lamp[2, :3]
    lit = cv2.blur(np.float32(sunlit(apply(inverse(view), rays * depth[..., None]), placed, lamp)), (7, 7))
    ambient, sky = rng.uniform(0.3, 0.6), 0.6 + 0.4 * normals @ view[:3, 2]
    light = ambient * sky * openness(depth, 12, 0.015) + (1 - ambient) * lit * (normals @ to_lamp).clip(0)
    gloss = rng.uniform(0, 70) * lit * (normals * unit(to_eye + to_lamp)).sum(2).clip(0) ** 30
    floor = rng.uniform(40, 200) * rng.uniform(0.75, 1.25, 3)
    albedo = np.array([*np.outer(rng.uniform(120, 210) + rng.normal(0, 4, count), np.ones(3)), floor])
    image = np.float32(albedo[owner] * light[..., None] + (gloss * (owner < count))[..., None])
    image = cv2.GaussianBlur(cv2.resize(image, CAMERA.size, interpolation=cv2.INTER_AREA), (0, 0), 0.6)
    image = (image * rng.uniform(0.95, 1.05, 3) + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8)
    depth = np.min(
        [rasterize(apply(view, m.vertices), m.faces, CAMERA).depth for m in [*placed, FLOOR]], axis=0
    )
    labels = [
        Label(name, view @ pose, owner[::2, ::2] == number, (owner == number).sum() / max(areas[number], 1))
        for number, (name, pose) in enumerate(zip(names, poses))
    ]
    return Pile(image, sensed(depth, (normals * to_eye).sum(2)[::2, ::2], rng, noise), labels)


def pose_error(pose, label, symmetries):
    """Return the six numbers from `pose` to the nearest true pose."""
    rotations = label.pose[:3, :3] @ symmetries
    nearest = rotations[np.einsum("sij,ij->s", rotations, pose[:3, :3]).argmax()]
    return difference(rigid(nearest, label.pose[:3, 3]), pose)


def judge(detections, pile, parts):
    """Yield (detection, the label that it found or None, its pose error or None), best first."""
    free = list(pile.labels)
    for detection in detections:
        mesh, found = parts[detection.name].mesh, None
        if detection.pose is not None:
            centre = apply(detection.pose, mesh.box[0])
            gaps = {
                number: np.linalg.norm(apply(label.pose, mesh.box[0]) - centre)
                for number, label in enumerate(free)
                if label.name == detection.name
            }
            if gaps and min(gaps.values()) < mesh.radius / 2:
                found = free.pop(min(gaps, key=gaps.get))
        yield detection, found, found and pose_error(detection.pose, found, parts[found.name].symmetries)


def is_posed(error):
    return np.linalg.norm(error[:3]) <= MOST_SHIFT and np.linalg.norm(error[3:]) <= MOST_ROTATION


def teach(recognizer, parts):
    """Teach those that it does not know yet, and print how long each took."""
    for name in sorted(parts.keys() - recognizer.objects.keys()):
        start = time.perf_counter()
        report = recognizer.learn_mesh(name, MeshFile(f"{name}.stl", stl_of(parts[name].mesh)), unit="mm")
        print(
            f"{name}: {len(report.example_ids)} renderings in {time.perf_counter() - start:.1f} s", flush=True
        )


def drawn(pile, judged):
    """Posed parts are green, others that were found yellow, false ones red; a blue dot marks one to find."""
    picture = pile.image.copy()
    for detection, label, error in judged:
        colour = (0, 0, 255) if label is None else (0, 255, 0) if is_posed(error) else (0, 255, 255)
        cv2.polylines(picture, [np.int32(np.rint(detection.outline))], True, colour)
    for label in pile.labels:
        if label.visible >= VISIBLE:
            cv2.circle(
                picture, np.argwhere(label.mask).mean(0)[::-1].astype(int).tolist(), 3, (255, 0, 0), -1
            )
    return picture


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scenes", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0, help="of the first scene")
    parser.add_argument("--library", type=Path, help="keep the taught parts in this file, for the next run")
    parser.add_argument("--draw", type=Path, metavar="FOLDER", help="write each pile with its detections")
    args = parser.parse_args()
    parts, recognizer = all_parts(), Recognizer(args.library)
    teach(recognizer, parts)
    wanted, judged, seconds = [], [], []
    for seed in range(args.seed, args.seed + args.scenes):
        pile = make_pile({name: part.mesh for name, part in parts.items()}, seed)
        start = time.perf_counter()
        detections = recognizer.recognize(pile.image, CAMERA, pile.depth)
        seconds.append(time.perf_counter() - start)
        wanted += [label.name for label in pile.labels if label.visible >= VISIBLE]
        judged += (here := list(judge(detections, pile, parts)))
        if args.draw:
            args.draw.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(args.draw / f"{seed}.png"), drawn(pile, here))
    for names in [*([name] for name in parts), list(parts)]:
        count = max(sum(name in names for name in wanted), 1)
        own = [each for each in judged if each[0].name in names]
        hits = [(d, error) for d, label, error in own if label and label.visible >= VISIBLE]
        row = {
            "found": len(hits) / count,
            "posed": sum(is_posed(error) for _, error in hits) / count,
            "false": sum(label is None for _, label, _ in own) / args.scenes,
        }
        if hits:
            row["mm"] = 1000 * np.median([np.linalg.norm(error[:3]) for _, error in hits])
            row["deg"] = np.degrees(np.median([np.linalg.norm(error[3:]) for _, error in hits]))
            row["cover"] = np.mean(
                [e @ np.linalg.solve(d.covariance, e) <= chi2.ppf(0.95, 6) for d, e in hits]
            )
        cells = "  ".join(f"{key} {value:.3f}" for key, value in row.items())
        print(f"{names[0] if len(names) == 1 else 'all':8}{count:4} parts  {cells}")
    print(f"ms {1000 * np.median(seconds):.0f}")


if __name__ == "__main__":
    main()
