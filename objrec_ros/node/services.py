"""The services. Each reads its request, makes one call to the Recognizer, and fills in the reply."""

from __future__ import annotations

import dataclasses
import itertools
import math
import time
from functools import partial

import numpy as np

from objrec_ros.arrays import Bytes
from objrec_ros.errors import BadInput
from objrec_ros.frames.encodings import decode_image, decode_mask
from objrec_ros.learning.arguments import Roi, checked_width, make_example
from objrec_ros.limits import MAX_SURROUNDINGS, check_name
from objrec_ros.model.example import Example
from objrec_ros.node import messages
from objrec_ros.node.background import Background
from objrec_ros.node.captures import is_given, is_supplied
from objrec_ros.node.findings import find
from objrec_ros.node.named_frames import set_frame
from objrec_ros.node.object_pixels import label_image, model_cloud
from objrec_ros.node.parts import Parts
from objrec_ros.node.pictures import Pictures, Preview
from objrec_ros.shape.mesh_files import MeshFile
from objrec_ros.srv import Adapt, Edit, Forget, GetPicture, Learn, LearnMesh, ListObjects, Recognize, SetFrame

_ADAPT_PERIOD = 0.5  # seconds between the live frames that ~/adapt keeps


class Services:
    def __init__(self, parts: Parts, background: Background) -> None:
        self._parts, self._recognizer = parts, parts.recognizer
        self._pictures = Pictures(parts.recognizer)
        background.serve(Learn, "~/learn", self._learn)
        background.serve(LearnMesh, "~/learn_mesh", self._learn_mesh)
        background.serve(Recognize, "~/recognize", self._recognize)
        background.serve(Forget, "~/forget", self._forget)
        background.serve(Edit, "~/edit", self._edit)
        background.serve(SetFrame, "~/set_frame", partial(set_frame, parts))
        background.serve(ListObjects, "~/list_objects", self._list_objects)
        background.serve(GetPicture, "~/get_picture", self._pictures.get)
        background.serve(Adapt, "~/adapt", self._adapt)

    def _learn(self, request: Learn.Request, reply: Learn.Response) -> None:
        name = check_name(request.name)
        cut = self._cut(request)
        report = self._recognizer.add(
            name, cut.example, ignore=request.ignore, replace=request.replace, dry_run=request.dry_run
        )
        if request.dry_run:
            reply.preview_id = self._pictures.keep(cut)
        self._parts.outputs.show_taught(cut.frame, report.outline, name)
        done = "Dry run: nothing was stored." if request.dry_run else f"Learned {name!r}."
        reply.message = " ".join([done, *report.advice, *cut.frame.problems])
        reply.example_id, reply.outline = int(report.example_id), messages.polygon(report.outline)
        reply.certainty = float(report.certainty)
        reply.object = messages.known_object(name, self._recognizer.objects.get(name))

    def _cut(self, request: Learn.Request) -> Preview:
        """Return the picture that a request means, and the object as cut out of it."""
        mask = decode_mask(request.mask) if is_given(request.mask) else None
        roi: Roi | None = messages.box(request.roi)
        point = (request.point.x, request.point.y) if request.point.x or request.point.y else None
        says_where = any(each is not None for each in (mask, roi, point))
        if request.preview_id:
            if is_supplied(request.capture):
                raise BadInput("A preview has its own picture. Give a capture or a preview_id, not both.")
            preview = self._pictures.preview(request.preview_id)
            frame, recent = preview.frame, preview.recent
            if not says_where:
                return Preview(frame, recent, _as_previewed(preview.example, request))
        else:
            frame = self._parts.frame(request.capture, request.pose.header.frame_id)
            recent = () if is_supplied(request.capture) else self._parts.feed.recent(frame)
        example = make_example(
            frame.image,
            mask=mask,
            roi=roi if says_where or is_supplied(request.capture) else "auto",
            point=point,
            recent=recent,
            width=request.width or None,
            depth=frame.depth,
            camera=frame.camera,
            pose=self._parts.transforms.in_camera(request.pose, frame.header),
        )
        return Preview(frame, recent, example)

    def _learn_mesh(self, request: LearnMesh.Request, reply: LearnMesh.Response) -> None:
        name, companions = request.name, {file.name: bytes(file.data) for file in request.companions}
        report = self._recognizer.learn_mesh(
            name,
            MeshFile(request.mesh.name, bytes(request.mesh.data), companions),
            request.unit or None,
            ignore=request.ignore,
            replace=request.replace,
            dry_run=request.dry_run,
        )
        done = "Dry run: nothing was stored of" if request.dry_run else "Learned"
        reply.message = " ".join([f"{done} {name!r}: {report.summary}.", *report.advice])
        reply.object = messages.known_object(name, self._recognizer.objects.get(name))

    def _recognize(self, request: Recognize.Request, reply: Recognize.Response) -> None:
        parts, recognizer, settings = self._parts, self._recognizer, self._parts.settings()
        if is_supplied(request.capture):  # the workspace is the live camera's
            settings = dataclasses.replace(settings, workspace_region="", workspace_box="")
        if roi := messages.box(request.roi):
            settings = dataclasses.replace(settings, workspace_region=roi)
        frame = parts.frame(request.capture, settings.target_frame, settings.box_frame)
        seen = frame.image, frame.camera, frame.depth
        search = partial(recognizer.recognize, *seen, request.min_probability, list(request.names) or None)
        findings = find(search, frame, settings, parts.transforms)
        reply.result = messages.detection_array(findings.placed, findings.header, recognizer.objects)
        reply.labels = label_image(findings.in_camera, frame)
        reply.points = model_cloud(findings.placed, findings.header, parts.outputs.models)
        untaught = None if recognizer.objects else "Nothing is taught yet."
        unit_problem = recognizer.depth_problem(*seen, findings.in_camera)
        reply.message = " ".join(filter(None, [untaught, findings.problem, unit_problem, *frame.problems]))

    def _forget(self, request: Forget.Request, reply: Forget.Response) -> None:
        self._recognizer.forget(request.name, request.example_id or None)
        example = f"example {request.example_id} of " if request.example_id else ""
        reply.message = f"Forgot {example}{request.name!r}."

    def _edit(self, request: Edit.Request, reply: Edit.Response) -> None:
        origin = messages.pose_matrix(request.origin)
        self._recognizer.edit(
            request.name,
            new_name=request.new_name or None,
            width=request.width or None,
            origin=None if np.array_equal(origin, np.eye(4)) else origin,
        )

    def _list_objects(self, request: ListObjects.Request, reply: ListObjects.Response) -> None:
        reply.objects = [messages.known_object(*item) for item in sorted(self._recognizer.objects.items())]

    def _adapt(self, request: Adapt.Request, reply: Adapt.Response) -> None:
        images = [decode_image(image) for image in request.images] or self._surroundings(request.duration)
        reply.message = f"Adapted to {self._recognizer.adapt(images)} frames."

    def _surroundings(self, duration: float) -> list[Bytes]:
        if not 0 < duration <= MAX_SURROUNDINGS * _ADAPT_PERIOD:
            longest = MAX_SURROUNDINGS * _ADAPT_PERIOD
            raise BadInput(f"The duration must be above 0 and at most {longest:.0f} s, not {duration}.")
        start = time.monotonic()
        kept: dict[int, Bytes] = {}  # one frame for each period
        with self._parts.feed.watching() as frames:
            for frame in itertools.takewhile(
                lambda _: not kept or time.monotonic() - start < duration, frames
            ):
                kept[math.floor((time.monotonic() - start) / _ADAPT_PERIOD)] = frame.image
        return list(kept.values())[:MAX_SURROUNDINGS]


def _as_previewed(example: Example, request: Learn.Request) -> Example:
    if request.pose.header.frame_id:
        raise BadInput("A preview keeps the pose of its dry run. Give the pose there.")
    return dataclasses.replace(example, width=checked_width(request.width or example.width))
