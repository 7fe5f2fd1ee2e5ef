"""Pictures of an object being shown, with its true mask: labelled photographs, and composites.

Each is an (image, mask, depth or None), and `ask` adds what a user might say about it.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from regions import FITTED_SETS, fitted_names, labelled

from objrec_ros.geometry.depth import to_metres
from objrec_ros.segmentation.boxes import around, bounds, common, filled, grown, resampled, shrunk, window
from objrec_ros.segmentation.cues import STRONGEST, SURROUNDINGS, Picture, Window

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
import scenes

CANVAS = 200  # pixels a side
STUDIO = ("toys", "turntable", "groceries")  # plain backdrops: of more use as cut-outs than as they are


class Showings:
    def __init__(self, data, seed=0):
        self.rng, names = np.random.default_rng(seed), fitted_names(data)
        self.photographs, self.cutouts = {}, {}
        for name in FITTED_SETS:
            truth = json.loads((data / name / "truth.json").read_text())
            found = [labelled(data / name, e) for e in truth["train"] if e["name"] in names]
            for scene in truth["scenes"]:
                for label in scene["objects"]:
                    if "polygon" in label and label["name"] in names and not label.get("ignore"):
                        found.append(self._outlined(data / name, scene, label))
            self.photographs[name] = [
                (image, mask > 0, None if depth is None else to_metres(depth, image.shape))
                for image, mask, depth in found
            ]
            self.cutouts[name] = [self._cutout(image, mask) for image, mask, _ in found]

        def read(pattern, side, every=1):
            return [shrunk(cv2.imread(str(path)), side) for path in sorted(data.glob(pattern))[::every]]

        self.rooms = read("milieu/*.jpg", 560)
        self.clutter = read("kitchen/scenes/*.jpg", 560, 3) + read("linemod/scenes/*.jpg", 560, 2)
        self.prints = read("distractors/*.jpg", 130, 2) + read("covers/train/*/*.jpg", 130)
        self.clutter += read("groceries/scenes/*.jpg", 400, 5)
        drawn = range(1000, 1060)  # seeds that no test uses
        self.prints += [shrunk(scenes.textured(seed), 130) for seed in drawn for _ in range(2)]
        self.clutter += [scenes.clutter(seed) for seed in drawn[:25]]
        self._grain = self.rng.standard_normal((2 * CANVAS, 2 * CANVAS, 3), np.float32)

    @staticmethod
    def _outlined(folder, scene, label):
        image = cv2.imread(str(folder / scene["image"]))
        mask = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [np.int32(np.rint(label["polygon"]))], 255)
        return image, mask, cv2.imread(str(folder / scene["depth"]), -1) if "depth" in scene else None

    @staticmethod
    def _cutout(image, mask):
        part = window(bounds(mask))
        alpha = cv2.erode(mask, np.ones((3, 3), np.uint8)) if mask[part].size > 100**2 else mask
        return shrunk(np.dstack([image[part], np.uint8(alpha[part] > 0) * 255]), 110)

    def pick(self, things):
        return things[self.rng.integers(len(things))]

    def chance(self, probability):
        return self.rng.random() < probability

    def between(self, low, high):
        """Uniform in the logarithm."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def waves(self, cells, shape=(CANVAS, CANVAS)):
        """Smooth noise of unit size."""
        noise = self.rng.standard_normal((cells, cells), np.float32)
        return cv2.resize(noise, shape[1::-1], interpolation=cv2.INTER_CUBIC)

    def colour(self):
        spread = self.pick([4, 15, 40, 70])
        return np.float32(self.rng.uniform(15, 240) + self.rng.normal(0, spread, 3)).clip(5, 250)

    def recoloured(self, image):
        """With other hues, saturation and exposure, but the same light and shade."""
        mixing = np.eye(3)[self.rng.permutation(3)] if self.chance(0.6) else np.eye(3)
        grey = self.pick([0, 0, 0, 0.3, 0.6, 0.9])
        gains = self.between(0.6, 1.3) * self.rng.uniform(0.9, 1.1, (3, 1))
        return cv2.transform(image, gains * ((1 - grey) * mixing + grey / 3))

    def crop(self, image, size, least=0.25):
        w, h = (max(round(self.rng.uniform(least, 1) * min(image.shape[:2])), 2) for _ in range(2))
        x, y = self.rng.integers(image.shape[1] - w + 1), self.rng.integers(image.shape[0] - h + 1)
        return self.recoloured(cv2.resize(image[y : y + h, x : x + w], size))

    def silhouette(self):
        """A few solids and rods, perhaps with a handle or a hole."""
        rng, mask = self.rng, np.zeros((128, 128), np.uint8)
        for part in range(self.pick([1, 1, 2, 3, 4])):
            centre, size = 64 + rng.uniform(-28, 28, 2) * bool(part), rng.uniform(8, 60 if part else 90, 2)
            box, kind = (tuple(centre), tuple(size), self.pick([0, rng.uniform(0, 180)])), rng.integers(4)
            if kind == 0:
                cv2.ellipse(mask, box, 255, -1)
            elif kind == 1:
                cv2.fillConvexPoly(mask, np.int32(cv2.boxPoints(box)), 255)
            elif kind == 2:
                angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(6, 12)))
                radii = rng.uniform(0.5, 1, (len(angles), 1)) * (size / 2 + 10)
                cv2.fillPoly(mask, [np.int32(centre + radii * np.c_[np.cos(angles), np.sin(angles)])], 255)
            else:
                ends = np.int32([centre, rng.uniform(8, 120, 2)]).tolist()
                cv2.line(mask, *ends, 255, int(rng.integers(4, 16)))
        x, y, w, h = bounds(mask)
        if self.chance(0.25):
            handle = (x + w, y + h / 2), tuple(rng.uniform(22, 50, 2)), 0
            cv2.ellipse(mask, handle, 255, int(rng.integers(2, 7)))
        if self.chance(0.2) and min(w, h) > 35:
            hole = np.int32([x, y] + rng.uniform(0.3, 0.7, 2) * [w, h]).tolist()
            cv2.circle(mask, hole, int(min(w, h) * rng.uniform(0.06, 0.25)), 0, -1)
        return mask

    def paint(self, shape, colour):
        """One or two shaded colours, perhaps with a label; or a print all over."""
        if self.chance(0.25):
            return self.crop(self.pick(self.prints), shape[1::-1], 0.5)
        paint = np.full((*shape, 3), colour, np.float32)
        if self.chance(0.35):
            paint[self.waves(2, shape) > 0.5] = self.colour()
        if self.chance(0.3):
            label = paint[shape[0] // 3 : -(shape[0] // 4), shape[1] // 5 :]
            label[:] = self.crop(self.pick(self.prints), label.shape[1::-1])
        light = self.waves(self.pick([3, 4, 7]), shape) + self.pick([0, 1.5]) * (self.waves(3, shape) > 0)
        return cv2.convertScaleAbs(paint * np.exp(self.between(0.02, 0.3) * light)[..., None])

    def package(self, colour):
        """One to three faces of a box."""
        rng, thing = self.rng, np.zeros((160, 160, 4), np.uint8)
        axes = cv2.Rodrigues(rng.normal(0, self.pick([0.1, 0.6]), 3))[0] * rng.uniform(25, 45, 3)
        axes[:, 2] *= self.pick([0.02, 0.4, 1])
        printed = self.chance(0.75)
        for k in range(3):
            u, v, normal = np.roll(axes.T, -k, axis=0)
            corners = normal * np.sign(normal[2]) + np.array([-u - v, u - v, u + v, v - u])
            seen = np.float32(80 + corners[:, :2] * (1 + corners[:, 2:] / 400))
            face = (
                self.crop(self.pick(self.prints), (80, 80), 0.8) if printed else self.paint((80, 80), colour)
            )
            face = cv2.cvtColor(cv2.convertScaleAbs(face, alpha=rng.uniform(0.65, 1.05)), cv2.COLOR_BGR2BGRA)
            warp = cv2.getPerspectiveTransform(np.float32([[0, 0], [79, 0], [79, 79], [0, 79]]), seen)
            drawn = cv2.warpPerspective(face, warp, (160, 160), borderMode=cv2.BORDER_REPLICATE)
            cv2.copyTo(drawn, cv2.fillConvexPoly(np.zeros((160, 160), np.uint8), np.int32(seen), 1), thing)
        return thing

    def thing(self, colour):
        """BGRA."""
        kind, cutout = self.rng.random(), self.pick(self.cutouts[self.pick([*FITTED_SETS, "toys"])])
        if kind < 0.25:
            return np.dstack([self.recoloured(np.ascontiguousarray(cutout[..., :3])), cutout[..., 3]])
        if kind < 0.65:
            return self.package(colour)
        mask = cutout[..., 3] if kind < 0.78 else self.silhouette()
        return np.dstack([self.paint(mask.shape, colour), mask])

    def placed(self, thing, centre, size):
        """The thing's colours and its cover of the canvas."""
        x, y, w, h = bounds(np.ascontiguousarray(thing[..., 3]))
        degrees = self.pick([0, 90, 180, 270]) + self.pick([3, 45]) * self.rng.uniform(-1, 1)
        warp = cv2.getRotationMatrix2D((x + w / 2, y + h / 2), degrees, size / max(w, h, 1))
        warp[:, 2] += np.subtract(centre, (x + w / 2, y + h / 2))
        colours = cv2.warpAffine(thing[..., :3], warp, (CANVAS, CANVAS), borderMode=cv2.BORDER_REPLICATE)
        return colours, cv2.warpAffine(thing[..., 3], warp, (CANVAS, CANVAS)) / np.float32(255)

    def backdrop(self):
        kind, size = self.rng.random(), (CANVAS, CANVAS)
        if kind < 0.62:
            return self.crop(self.pick(self.rooms if kind < 0.2 else self.clutter), size, 0.4)
        if kind < 0.68:
            return self.crop(self.pick(self.prints), size, 0.7)
        table = np.full((*size, 3), self.colour(), np.float32)
        for _ in range(self.pick([0, 0, 0, 1, 1, 3, 40])):
            corners = self.rng.uniform(0, CANVAS, 2) + self.rng.normal(0, self.between(8, 200), (4, 2))
            cv2.fillConvexPoly(table, cv2.convexHull(np.int32(corners)), self.colour().tolist())
        light = self.between(0.01, 0.15) * self.waves(3) + self.between(0.002, 0.06) * self.waves(70)
        return cv2.convertScaleAbs(table * (1 + light)[..., None])

    def arm(self, centre, size):
        """The colours and the cover of an arm that reaches for `centre`, and the cover of its fingers."""
        rng, (arm, fingers) = self.rng, np.zeros((2, CANVAS, CANVAS), np.uint8)
        way = np.exp(1j * rng.uniform(0, 2 * np.pi))

        def draw(mask, start, end, width):
            ends = [np.int32(centre + size * np.array([z.real, z.imag])).tolist() for z in (start, end)]
            cv2.line(mask, *ends, 255, max(int(size * width), 1), cv2.LINE_AA)

        draw(arm, 0.4 * way, 4 * way, rng.uniform(0.2, 0.55))
        for turn in rng.normal(0, 0.6, rng.integers(4)):
            draw(
                fingers, 0.55 * way, rng.uniform(0.25, 0.4) * way * np.exp(1j * turn), rng.uniform(0.07, 0.14)
            )
        skin = self.between(90, 230) * np.float32([0.6, 0.72, 1]) ** rng.uniform(0.6, 1.4)
        return cv2.convertScaleAbs(skin * (1 + 0.12 * self.waves(9))[..., None]), arm / 255, fingers / 255

    def ramp(self):
        slope = np.linspace(-1, 1, CANVAS, dtype=np.float32)
        return self.rng.normal(0, 0.07) * slope + self.rng.normal(0, 0.07) * slope[:, None]

    def ground(self):
        """The inverse depth of a table, or of a table and a wall."""
        return 1 + np.maximum(self.ramp(), self.ramp() + self.pick([-1, self.rng.normal(0, 0.05)]))

    def composite(self):
        rng, image = self.rng, self.backdrop()
        centre, size = CANVAS / 2 + rng.uniform(-8, 8, 2), rng.uniform(55, 115)
        near = image[CANVAS // 2, CANVAS // 2] * self.between(0.7, 1.4) + rng.normal(0, 5, 3)
        colour = near.clip(5, 250) if self.chance(0.2) else self.colour()
        with_depth, held = self.chance(0.3), self.chance(0.22)
        ground = self.ground()
        nearness, height = ground.copy(), self.between(0.1, 2) if held else self.between(0.015, 0.5)
        if with_depth and self.chance(0.4):
            nearness += (self.waves(6) > 0.7) * height * rng.uniform(-0.3, 1.2)

        def lay(colours, cover, rise):
            cover = np.float32(cover)
            image[:] = cv2.blendLinear(colours, image, cover, 1 - cover)
            if with_depth:
                np.copyto(nearness, ground + rise, where=cover > 0.5)

        for _ in range(self.pick([0, 0, 0, 1, 2, 3])):
            angle, reach = rng.uniform(0, 2 * np.pi), size * rng.uniform(0.55, 1.1)
            place = centre + reach * np.array([np.cos(angle), np.sin(angle)])
            other = self.placed(self.thing(self.colour()), place, size * rng.uniform(0.5, 1.3))
            lay(*other, height * rng.uniform(0, 1.2))
        colours, cover = self.placed(self.thing(colour), centre, size)
        if held:
            skin, arm, fingers = self.arm(centre, size)
            lay(skin, arm, height * rng.uniform(0.85, 1.05))
        elif self.chance(0.6):
            shadow = cv2.blur(
                np.roll(cover, rng.integers(-12, 13, 2), (0, 1)), (int(rng.integers(3, 20)),) * 2
            )
            image[:] = image * (1 - rng.uniform(0.1, 0.6) * shadow)[..., None]
        rise = 0 * ground  # a flat thing on the table
        if with_depth and (held or self.chance(0.85)):
            ramp = self.ramp()
            upright = ((ramp - ramp[cover > 0.5].min(initial=1)) / (np.ptp(ramp) + 1e-3)).clip(0, 1)
            rise = height * (1 if held else self.pick([2 * upright, 1, cv2.blur(cover, (15, 15))]))
            if height > 0.05 and self.chance(0.2):  # only depth tells it from the backdrop
                colours = self.backdrop()
        lay(colours, cover, rise)
        if held:
            lay(skin, fingers, height * 1.02)
            cover = cover * (1 - fingers)
        return self.recorded(image), cover > 0.5, self.sensed(nearness) if with_depth else None

    def grain(self, shape):
        x, y = self.rng.integers(CANVAS, size=2)
        return self._grain[y : y + shape[0], x : x + shape[1]]

    def recorded(self, image):
        """With some camera's blur and noise. Backdrops get them too, or they would give the object away."""
        image = cv2.GaussianBlur(image, (0, 0), self.between(0.25, 1.0))
        noise = self.pick([0, 1, 1]) * self.between(0.4, 4)
        return cv2.add(image, noise * self.grain(image.shape), dtype=cv2.CV_8U)

    def sensed(self, nearness):
        """Metres as a sensor gives them: noisy, a little beside the colours, and with holes."""
        grain = self.grain(nearness.shape)[..., 0]
        nearness = self.shaken(nearness, self.between(0.3, 2.5)) + self.between(0.0005, 0.005) * grain
        holes = (self.waves(12) > self.rng.uniform(1, 3)) | (grain > self.pick([1.2, 9, 9]))
        holes |= np.abs(nearness - np.roll(nearness, 2, axis=1)) > self.between(0.03, 1)
        return np.where(holes, np.nan, 1 / nearness.clip(0.1)).astype(np.float32)

    def shaken(self, values, pixels):
        y, x = np.indices(values.shape, np.float32)
        x, y = (a + float(pixels) * (self.waves(10, values.shape) + self.rng.normal()) for a in (x, y))
        return cv2.remap(values, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    def evidence(self, mask):
        """What other pictures might say: right on the whole, but patchy, displaced and at times one-sided."""
        signs = self.shaken(np.float32(mask) * 2 - 1, self.between(0.005, 0.03) * np.sqrt(mask.sum()))
        known = (self.waves(self.pick([5, 12, 30]), mask.shape) + self.rng.uniform(-0.5, 2)).clip(0, 1)
        signs = (signs * known).clip(*self.pick([(-1, 1), (-1, 1), (0, 1), (-1, 0)]))
        noise = self.between(0.03, 0.25) * self.waves(25, mask.shape)
        return STRONGEST * (self.rng.uniform(0.4, 1) * signs + noise * (signs != 0))

    def photograph(self):
        name = self.pick([*STUDIO, *3 * ["linemod", "kitchen-views"], *6 * ["tabletop"]])
        image, mask, depth = self.pick(self.photographs[name])
        part = window(grown(bounds(mask), 1, mask.shape, at_least=max(bounds(mask)[2:])))
        depth = depth[part] if depth is not None and self.chance(0.6) else None
        return self.recoloured(image[part]), mask[part].copy(), depth

    def ask(self, image, mask, depth):
        """Return a window, its true mask, and the share of the object that the user's box or it holds."""
        rng, (x, y, w, h) = self.rng, bounds(mask)
        inward = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L1, 3)[1:-1, 1:-1]
        row, column = self.pick(np.argwhere(inward >= rng.uniform(0.1, 0.6) * inward.max()))
        point, box = (int(column), int(row)), None
        if self.chance(0.45):
            if self.chance(0.25):  # the middle of the picture may be beside the object, or in its hole
                point = (int(x + w * rng.uniform(0.05, 0.95)), int(y + h * rng.uniform(0.05, 0.95)))
            area = around((*point, 1, 1), 0, max(int(max(w, h) * self.between(0.4, 2)), 8))
        else:
            low, high = self.pick([*5 * [(0.04, 0.18)], (0, 0.3), (0.1, 0.45), (-0.02, 0.03), (-0.3, 0.15)])
            left, top, right, bottom = (int(n) for n in rng.uniform(low, high, 4) * [w, h, w, h])
            box = common((x - left, y - top, w + left + right, h + top + bottom), (0, 0, *mask.shape[::-1]))
            area = around(box, SURROUNDINGS)
            point = point if self.chance(0.35) and filled(box, mask.shape)[row, column] else None
        if box and self.chance(0.06):  # the picture ends at or near the box
            part = grown(box, self.pick([0, 0.05]), mask.shape)
            image, mask, depth, point = image[window(part)], mask[window(part)], None, None
            box = (box[0] - part[0], box[1] - part[1], *box[2:])
            area = around(box, SURROUNDINGS)
        if self.chance(0.04):
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        evidence = self.evidence(mask) if mask.any() and self.chance(0.15) else None
        view = Window(Picture(image, depth, evidence), area, box, point)
        kept = mask & filled(box or common(area, (0, 0, *mask.shape[::-1])), mask.shape)
        return view, view.cells(np.float32(kept)) * view.maps[..., 5], kept.sum() / max(mask.sum(), 1)

    def part_of_a_print(self):
        """A box that the object fills: all of it is the object, though not a whole one."""
        image = self.recorded(resampled(self.recoloured(self.pick(self.prints)), (128, 128)))
        box = (*self.rng.integers(0, 40, 2).tolist(), *self.rng.integers(50, 89, 2).tolist())
        box = (0, 0, 128, 128) if self.chance(0.3) else box
        view = Window(Picture(image), around(box, SURROUNDINGS), box, None)
        return view, view.guess, 0.3

    def nothing(self):
        """A window on a backdrop."""
        image = (
            self.backdrop() if self.chance(0.3) else self.crop(self.pick(self.rooms), (CANVAS, CANVAS), 0.5)
        )
        size = self.rng.integers(30, 140, 2).tolist()
        depth = self.sensed(self.ground()) if self.chance(0.3) else None
        view, truth, _ = self.ask(self.recorded(image), filled((40, 40, *size), image.shape), depth)
        view.maps[..., -1] = 0  # `ask` made up evidence for the rectangle
        return view, 0 * truth, 0.0

    def windows(self):
        """Yield what `ask` returns, without end."""
        while True:
            for scene, times in [*5 * [(self.composite, 3)], *4 * [(self.photograph, 1)]]:
                image, mask, depth = scene()
                if mask.sum() > 100:
                    yield from (self.ask(image, mask, depth) for _ in range(times))
            yield from (self.nothing(), self.nothing(), self.part_of_a_print())
