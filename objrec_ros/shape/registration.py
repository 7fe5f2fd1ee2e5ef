"""Register a keyframe to another component: propose where it may be, adjust each proposal, keep the best.

Keypoints are tried first. A textureless example has none, and is placed as a detection would be.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Array, Floats
from objrec_ros.geometry.homography import transform
from objrec_ros.geometry.transforms import apply, difference, rigid, unit
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Keyframe, Keyframes
from objrec_ros.model.keyframe_pose import SizeFrom
from objrec_ros.model.keyframe_surface import Tracks
from objrec_ros.model.match import Match
from objrec_ros.model.shape import Shape
from objrec_ros.pose.estimate import Solution, distinct_fits, solve
from objrec_ros.pose.frontier_points import outline_partners
from objrec_ros.pose.refiner import Evidence, mirror_poses, refine
from objrec_ros.pose.second_look import Capture
from objrec_ros.shape.adjustment import INLIER, Adjustment
from objrec_ros.shape.components import Bridge, members_of, merged
from objrec_ros.shape.keypoint_tracks import LEAST_MATCHES
from objrec_ros.shape.mesh_registration import pose_of_mesh
from objrec_ros.shape.outline_registration import by_outlines, outlines_allow
from objrec_ros.shape.reversal import reversed_in_depth

Load = Callable[[int], Example]

_STEPS = 12  # of the adjustment of one proposal
_UNSETTLED = 3  # so few pictures may still fit a wrong shape, such as its mirror image in depth
_TILTS = np.array([[0.7, 0, 0], [-0.7, 0, 0], [0, 0.7, 0], [0, -0.7, 0]])  # of a normal: 35 degrees each way
_PREFERENCE = 2.0  # the cost by which a later proposal must beat an earlier, which assumes less
_LEAST_INLIERS, _INLIER_SHARE = 10, 0.6
_FEW = 25  # inliers, which must fix the pose to within
_VAGUE = math.radians(4.5)
_RIVAL, _OTHER_POSE = (
    6.0,
    math.radians(10),
)  # a proposal this near in cost and this far in pose leaves it open
_PLENTY = 65  # inliers: more than a logo or a label gives that is printed on two sides

_SURE = 2.0  # log odds of a match that may register
_TEXTURED = 250  # keypoints
_TRIED = 3  # matches with each component
_USELESS = math.radians(20)  # the error of a registration that is worse than none
_NEAR_ENOUGH = math.radians(2)  # and of one that outlines, where there are any, need not bear out
_LINKS = 12  # points that stand for a fitted pose in later adjustments
_LINK_ERROR = 0.5  # pixels, at least


def by_keypoints(keyframes: Keyframes, key: int, component: int) -> Keyframes | None:
    """Merge the keyframe's component with another that its tracks reach, if they agree on how."""
    own = keyframes[key]
    reaching = (own.surface.tracks.landmark >= 0) & np.isin(
        own.surface.tracks.other, list(members_of(keyframes, component))
    )
    tracks, elsewhere = own.surface.tracks[reaching], own.surface.tracks[~reaching]
    ids, counts = np.unique(tracks.other, return_counts=True)
    for row in np.argsort(-counts, kind="stable")[:_TRIED]:
        if counts[row] < _LEAST_INLIERS:
            break
        # All partners together pin the pose best; but if some show a repeated print, each is asked alone.
        for used in (tracks, tracks[tracks.other == ids[row]])[
            int(row != counts.argmax()) : min(len(ids), 2)
        ]:
            result = _by_partner(
                keyframes | {key: own.with_surface(tracks=elsewhere + used)}, key, int(ids[row]), used
            )
            if result:
                return result
    return None


def is_consensus(fits: Array) -> bool:
    """Whether enough of the matches with one partner fit for the two to show the same side."""
    return bool(fits.sum() >= _INLIER_SHARE * len(fits))


def _by_partner(keyframes: Keyframes, key: int, partner: int, tracks: Tracks) -> Keyframes | None:
    sides = {each: members_of(keyframes, keyframes[each].component) for each in (key, partner)}
    newcomer, established = sorted(sides, key=lambda each: len(sides[each]))

    def comparable(proposal: Keyframes) -> list[int]:
        return outline_partners(newcomer, {each: proposal[each] for each in (*sides[established], newcomer)})

    trials, outlines = [], None
    for start in filter(None, (keyframes, reversed_in_depth(keyframes, list(sides[newcomer])))):
        for proposal, moving in _proposals(start, key, partner, tracks):
            # A few keypoints on one face fit its mirror image in depth as well. Outlines do not.
            outlines = outlines or {newcomer: comparable(proposal) if len(tracks) < _PLENTY else []}
            trial = Adjustment(proposal, moving, outlines, _STEPS)
            trials.append(
                Adjustment(trial.posed(), moving, outlines, _STEPS) if outlines[newcomer] else trial
            )
    if not trials:
        return None
    least = min(trial.cost for trial in trials)
    best = next((trial for trial in trials if trial.cost < least + _PREFERENCE), trials[0])
    used, squares = best.squares(key)
    fits = (squares < INLIER)[used.other == partner]
    if fits.sum() < _LEAST_INLIERS or not is_consensus(fits):
        return None
    result = best.finished()
    if fits.sum() >= _PLENTY:
        return result

    # A merge is never undone, while a later example may well make a firmer bridge.
    def motion(each: Keyframes) -> Floats:
        return each[key].pose @ each[partner].to_object

    rivals = (trial.posed() for trial in trials if trial is not best and trial.cost < least + _RIVAL)
    is_ambiguous = any(
        np.linalg.norm(difference(motion(each), motion(result))[3:]) > _OTHER_POSE for each in rivals
    )
    is_vague = (
        fits.sum() < _FEW and result[newcomer].rotation_error > result[established].rotation_error + _VAGUE
    )
    if len(sides[established]) > _UNSETTLED and (is_ambiguous or is_vague):
        return None
    return result if outlines_allow(result, newcomer, comparable(result)) else None


def by_matches(
    keyframes: Keyframes, example: Example, component: int, matches: Sequence[Match], load: Load
) -> Keyframes | None:
    """Merge the example's component with another in which the search found it, if that gives a pose."""
    own = keyframes[example.id]
    # Two pictures that are rich in keypoints would have been registered by those, if they showed one side.
    plausible = [
        each for each in matches if not (_is_textured(own) and _is_textured(keyframes[each.example_id]))
    ]
    has_poses = any(each.size_from == SizeFrom.POSES for each in keyframes.values())
    for match, solution in solutions_in(keyframes, example, component, plausible):
        old, error = keyframes[match.example_id], math.sqrt(solution.fit.covariance[3:6, 3:6].trace() / 3)
        rays = own.surface.camera.rays(transform(match.homography, old.surface.inside))
        scale = _depth_ratio(own, rays, apply(solution.pose, old.probes[0]))
        scale = math.exp(solution.fit.log_scale) if solution.has_depth else scale
        if not 0 < scale < math.inf:
            continue
        bridge = Bridge(
            example.id,
            component,
            solution.pose,
            scale,
            math.hypot(error, old.rotation_error),
            side_unsure=True,
        )
        if better := _by_outlines(keyframes, bridge, match.example_id, load):
            return merged(keyframes, better)
        # A rough link would spoil an exact model, and a later example may register it properly.
        if error < (_NEAR_ENOUGH if has_poses else _USELESS):
            tracks = own.surface.tracks + _link(match.example_id, old, rays, solution, error)
            return merged(keyframes | {example.id: own.with_surface(tracks=tracks)}, bridge)
    return None


def to_mesh(keyframes: Keyframes, example: Example) -> Keyframes | None:
    """Merge a photograph's component with that of the object's mesh, if it has one and they are apart."""
    own, renderings = (
        keyframes[example.id],
        {key: each for key, each in keyframes.items() if each.surface.is_rendering},
    )
    if not renderings or own.component == next(iter(renderings.values())).component or own.surface.is_cut_off:
        return None
    if (solution := pose_of_mesh(own, renderings, capture_of(example, own))) is None:
        return None
    old, error = solution.keyframe, math.sqrt(solution.fit.covariance[3:6, 3:6].trace() / 3)
    key, ahead = (
        next(key for key, each in renderings.items() if each is old),
        apply(solution.pose, old.probes[0]),
    )
    rays = ahead / ahead[:, 2:]
    linked = own.with_surface(tracks=own.surface.tracks + _link(key, old, rays, solution, error))
    bridge = Bridge(
        example.id, old.component, solution.pose, _depth_ratio(own, rays, ahead), error, side_unsure=True
    )
    return merged(keyframes | {example.id: linked}, bridge)


def _by_outlines(keyframes: Keyframes, rough: Bridge, partner: int, load: Load) -> Bridge | None:
    """Improve on a rough bridge, if one of its ends has no size and the other has one from poses."""
    newcomer, established = sorted((rough.key, partner), key=lambda each: keyframes[each].size_from)
    if not keyframes[newcomer].size_from < keyframes[established].size_from == SizeFrom.POSES:
        return None
    others, youngest = (
        members_of(keyframes, keyframes[established].component),
        max(each.component for each in keyframes.values()) + 1,
    )
    apart = others | {newcomer: replace(keyframes[newcomer], component=youngest)}
    placed = by_outlines(
        merged(apart, rough._replace(component=apart[partner].component)),
        newcomer,
        Shape(others),
        load(newcomer),
    )
    if placed is None:
        return None
    own = placed[newcomer]
    return Bridge(
        newcomer,
        own.component,
        own.pose,
        keyframes[newcomer].radius / own.radius,
        own.rotation_error,
        side_unsure=True,
    )


def solutions_in(
    keyframes: Keyframes, example: Example, component: int, matches: Sequence[Match]
) -> Iterator[tuple[Match, Solution]]:
    """Yield the poses that a component makes of the example's picture, from its best matches."""
    sure = [m for m in matches if m.log_odds >= _SURE and keyframes[m.example_id].component == component]
    for match in sure[:_TRIED]:
        if solutions := solve(match, Shape(keyframes), capture_of(example, keyframes[example.id])):
            yield match, solutions[0]


def capture_of(example: Example, own: Keyframe) -> Capture:
    """Put the example's pixels back in their place in the picture."""
    margins = [(example.offset[1], 0), (example.offset[0], 0)]
    image = np.pad(example.pixels, margins + [(0, 0)] * (example.pixels.ndim - 2), "edge")
    if example.depth is None or example.camera is None:
        return Capture(image, own.surface.camera)
    return Capture(image, own.surface.camera, np.pad(example.depth, margins, constant_values=np.nan))


def _is_textured(keyframe: Keyframe) -> bool:
    return keyframe.surface.features is not None and len(keyframe.surface.features.rays) >= _TEXTURED


def _proposals(
    keyframes: Keyframes, key: int, partner: int, tracks: Tracks
) -> Iterator[tuple[Keyframes, list[int]]]:
    """Yield ways to merge the components of two keyframes, each with the keyframes that are yet to adjust."""
    own, other = keyframes[key], keyframes[partner]
    moving = _smaller_side(keyframes, own.component, other.component)
    both = [each for each, k in keyframes.items() if k.component in (own.component, other.component)]
    is_unsettled = len(both) <= _UNSETTLED + 1 and not any(
        keyframes[each].size_from >= SizeFrom.POSES or keyframes[each].surface.is_scan for each in both
    )
    moving = both if len(both) <= _UNSETTLED + 1 else moving

    # The keyframe is placed by the other component's surfaces,
    parts = [
        tracks[tracks.other == each]
        for each in sorted(set(tracks.other.tolist()), key=lambda each: each != partner)
    ]
    lifted = [keyframes[part.other[0]].along(part.seen) for part in parts]
    points, deviations = map(np.concatenate, zip(*lifted))
    rays, errors = (
        np.concatenate([part.rays for part in parts]),
        np.concatenate([part.errors for part in parts]),
    )
    for pose, scale in _resected(own, rays, errors, (points, deviations), len(parts[0])):
        yield (
            merged(
                keyframes, Bridge(key, other.component, pose, scale, other.rotation_error, other.side_unsure)
            ),
            moving,
        )

    # or they by its own: as it is known, or as it may be.
    shapes = [own] if own.is_shape_known else []
    if is_unsettled:
        shapes += [replace(own, normal=unit(tilt - unit(own.middle)), flat=False) for tilt in _TILTS]
    for shape in shapes:
        proposal = keyframes | {key: shape}
        for part in parts if is_unsettled else parts[:1]:
            each = int(part.other[0])
            for pose, scale in _resected(
                proposal[each], part.seen, part.errors, proposal[key].along(part.rays), len(part)
            )[:1]:
                if proposal[each].component != proposal[key].component:
                    proposal = merged(proposal, Bridge(each, own.component, pose, scale, own.rotation_error))
                else:
                    proposal[each] = replace(proposal[each].scaled(1 / scale), pose=pose)
        if proposal[partner].component == proposal[key].component:
            yield proposal, moving


def _resected(
    keyframe: Keyframe, rays: Floats, errors: Floats, lifted: tuple[Floats, Floats], first: int
) -> list[tuple[Floats, float]]:
    """Return each pose in which the keyframe sees `lifted` points along `rays`, and its unit over theirs.

    The `first` points are from one picture, and give the poses to start from.
    """
    (points, deviations), seen = lifted, keyframe.corrected(rays)
    centre = points[:first].mean(0)
    spreads, axes = np.linalg.svd(points[:first] - centre, full_matrices=False)[1:]
    if first < LEAST_MATCHES or not spreads[1] > 0:
        return []
    plane = np.column_stack([(points[:first] - centre) @ axes[:2].T, np.ones(first)])
    step = spreads[1] / first  # short, so that perspective is of no account
    corners = np.array([[0, 0, 1], [step, 0, 1], [0, step, 1]])
    starts = mirror_poses(
        corners[:, :2] @ axes[:2], corners @ np.linalg.lstsq(plane, seen[:first], rcond=None)[0]
    )
    whitening = np.eye(2) / errors[:, None, None]
    evidence = Evidence(points - centre, deviations, seen, whitening, axes[2].copy(), math.inf)
    poses = [fit.pose for fit, _ in distinct_fits([refine(evidence, start) for start in starts])]
    if len(poses) == 1 and len(rays) < _PLENTY:  # the surface that ruled out the other may be wrong
        poses.append(min(starts, key=lambda start: (start[:3, :3] * poses[0][:3, :3]).sum()))
    poses = [pose @ rigid(np.eye(3), -centre) for pose in poses]
    ratios = [_depth_ratio(keyframe, rays, apply(pose, points)) for pose in poses]
    return [(pose, ratio) for pose, ratio in zip(poses, ratios) if 0 < ratio < math.inf]


def _depth_ratio(keyframe: Keyframe, rays: Floats, points: Floats) -> float:
    """Return how much further away the keyframe has the surface on `rays` than `points` in its camera are."""
    return float(np.median(keyframe.depths(rays)[0] / points[:, 2]))


def _smaller_side(keyframes: Keyframes, a: int, b: int) -> list[int]:
    return min([*members_of(keyframes, a)], [*members_of(keyframes, b)], key=len)


def _link(key: int, old: Keyframe, matched: Floats, solution: Solution, error: float) -> Tracks:
    """Return a few exact correspondences with the keyframe `key` that say what the solution does."""
    rows = np.linspace(0, len(matched) - 1, _LINKS).astype(int)
    ahead = apply(solution.pose, old.probes[0][rows])
    # The search's homography is exact for a plane, even if the camera was guessed.
    rays = matched[rows] if old.surface.depth_map is None else ahead / ahead[:, 2:]
    camera = old.surface.camera
    deviation = max(_LINK_ERROR / camera.k[0, 0], error * old.surface.ray_radius / 2)
    numbers = np.arange(_LINKS) - _LINKS * key
    return Tracks(
        numbers, rays, np.full(_LINKS, key), camera.rays(old.surface.inside[rows]), np.full(_LINKS, deviation)
    )
