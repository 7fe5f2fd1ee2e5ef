"""Teach an object from its mesh: the renderings become its first examples."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

import numpy as np

from objrec_ros.errors import BadInput, NothingToLearn
from objrec_ros.geometry.transforms import inverse
from objrec_ros.library.draft import Draft
from objrec_ros.model.example import Example
from objrec_ros.model.mesh import Mesh
from objrec_ros.progress import progress
from objrec_ros.shape.rendering import Renderer
from objrec_ros.shape.viewpoints import choose_directions
from objrec_ros.workers import Workers

_FEWEST_PIXELS = 600  # of a rendering: a wire, or a rod seen end-on, shows too little


def render_examples(mesh: Mesh, workers: Workers) -> list[Example]:
    """Return the renderings that together stand for every side, the most useful first."""
    renderer = Renderer(mesh)
    examples = map(renderer.example, progress(choose_directions(mesh, workers), "Rendering", "view"))
    return [example for example in examples if np.count_nonzero(example.mask) >= _FEWEST_PIXELS]


def teach_mesh(
    draft: Draft, mesh: Mesh, renderings: Sequence[Example], first_id: int, replace: bool
) -> list[str]:
    """Make `mesh` the object's, in place of any earlier one, and return advice.

    Unless `replace` drops them, the object's photographs are taught again, so that they register to it.
    """
    earlier = [] if replace else map(draft.example, draft.example_ids)
    photographs = [example for example in earlier if example.colours == "camera"]
    mesh_pose, advice = draft.annotations.mesh_pose, []
    if draft.example_ids and mesh_pose is None:
        if draft.annotations.frames or any(example.pose is not None for example in photographs):
            raise BadInput(
                f"{draft.name!r} has named frames or given poses, which would be wrong in the mesh's frame. "
                "Forget it first, or give the mesh another name."
            )
        advice.append("The object's frame is now the mesh's. Check any grasp that relied on the earlier one.")
    ids = count(first_id)
    draft.keep([])
    for rendering in progress(renderings, "Learning", "view"):
        with suppress(NothingToLearn):
            draft.add_rendering(dataclasses.replace(rendering, id=next(ids)))
    if not draft.example_ids:
        raise NothingToLearn(
            "The mesh shows too little from any side. Is it a wire, or are its parts far apart?"
        )
    annotations = draft.annotations
    draft.set_mesh(mesh.to_ply())
    if mesh_pose is not None:  # a revised mesh keeps the origin that the user gave, and the named frames
        draft.move_origin(inverse(mesh_pose))
        draft.annotations = annotations
    for photograph in progress(photographs, "Registering", "picture"):
        advice += draft.add(dataclasses.replace(photograph, id=next(ids))).advice
    return list(dict.fromkeys(advice))
