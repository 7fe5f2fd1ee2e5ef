"""What the user has said of an object as a whole: whether it is reported, and what is fixed to it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from objrec_ros.arrays import Array, Floats
from objrec_ros.errors import BadInput, UnknownObject
from objrec_ros.geometry.transforms import inverse, rigid
from objrec_ros.learning.arguments import checked_transform
from objrec_ros.limits import MAX_FRAMES, check_name


@dataclass(frozen=True, eq=False)
class Annotations:
    """Durable, like the examples. Each change returns a new one."""

    ignored: bool = False  # it competes in the search, and is never reported
    frames: dict[str, Floats] = field(default_factory=dict)  # (4, 4) poses in the object's frame, in metres
    mesh_pose: Floats | None = None  # (4, 4) from its mesh's coordinates to its frame; None without a mesh

    def with_frame(self, name: str, pose: Array) -> Annotations:
        """Add a named frame, or move the one that has this name."""
        frames = {**self.frames, check_name(name): checked_transform(pose)}
        if len(frames) > MAX_FRAMES:
            raise BadInput(f"An object has at most {MAX_FRAMES} named frames. Remove some.")
        return replace(self, frames=frames)

    def without_frame(self, name: str) -> Annotations:
        if check_name(name) not in self.frames:
            raise UnknownObject(f"The object has no frame {name!r}. List the objects to see their frames.")
        return replace(self, frames={each: pose for each, pose in self.frames.items() if each != name})

    def reframed(self, origin: Floats) -> Annotations:
        """Keep everything at its spot on the object, while the object's own frame moves to `origin`."""
        frames = {name: inverse(origin) @ pose for name, pose in self.frames.items()}
        mesh_pose = None if self.mesh_pose is None else inverse(origin) @ self.mesh_pose
        return replace(self, frames=frames, mesh_pose=mesh_pose)

    def scaled(self, factor: float, before: Floats, after: Floats) -> Annotations:
        """Keep each frame at its spot on an object that grows, which takes the point `before` to `after`."""
        frames = {
            name: rigid(pose[:3, :3], after + factor * (pose[:3, 3] - before))
            for name, pose in self.frames.items()
        }
        return replace(self, frames=frames)

    def record(self) -> dict[str, Any]:
        """Return plain values, fit for JSON."""
        return {
            "ignored": self.ignored,
            "frames": {name: pose.tolist() for name, pose in self.frames.items()},
            "mesh_pose": None if self.mesh_pose is None else self.mesh_pose.tolist(),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Annotations:
        """Undo `record`, which may have been edited. Format 1 has none of its fields."""
        ignored, frames = record.get("ignored", False), record.get("frames", {})
        if not isinstance(ignored, bool) or not isinstance(frames, dict):
            raise BadInput("`ignored` is true or false, and `frames` maps each name to a 4x4 matrix.")
        mesh_pose = None if record.get("mesh_pose") is None else checked_transform(record["mesh_pose"])
        annotations = cls(ignored, mesh_pose=mesh_pose)
        for name, pose in frames.items():
            annotations = annotations.with_frame(name, pose)
        return annotations
