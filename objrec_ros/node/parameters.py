"""The node's parameters. Each is named, described and checked in one place: a field of `Settings`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from objrec_ros.errors import BadInput
from objrec_ros.frames.decoding import CameraOptions
from objrec_ros.library.database import default_path

Rule = tuple[str, Callable[[Any], bool]]  # what is allowed, in words and as a test

_FLAG: Rule = ("true or false", lambda value: isinstance(value, bool))
_TEXT: Rule = ("text", lambda value: isinstance(value, str))
_FRAME: Rule = (
    "text without spaces",
    lambda value: isinstance(value, str) and value == "".join(value.split()),
)
_NAMES: Rule = (
    "a name or a list of names",
    lambda value: value is not None and all(type(name) in (str, int) for name in _as_list(value)),
)


def _number(low: float, high: float = math.inf, types: tuple[type, ...] = (int, float)) -> Rule:
    words = "a number" if float in types else "a whole number"
    words += f" from {low} to {high}" if high < math.inf else f", {low} or more"
    return words, lambda value: type(value) in types and low <= value <= high and math.isfinite(value)


def _one_of(*choices: str) -> Rule:
    return " or ".join(choices), lambda value: value in choices


def _numbers(words: str, count: int, test: Callable[[list[float]], bool]) -> Rule:
    def allows(value: Any) -> bool:
        try:
            numbers = _as_numbers(value)
        except (TypeError, ValueError):
            return False
        return not numbers or (len(numbers) == count and all(map(math.isfinite, numbers)) and test(numbers))

    return f"empty or {words}", allows


_REGION = _numbers("[x, y, width, height] with a positive size", 4, lambda n: min(n[2:]) >= 1)
_BOX = _numbers(
    "[least x, y, z, greatest x, y, z]", 6, lambda n: all(low < high for low, high in zip(n[:3], n[3:]))
)


def _parameter(default: Any, rule: Rule, meaning: str, read_only: bool = False) -> Any:
    return field(default=default, metadata={"rule": rule, "meaning": meaning, "read_only": read_only})


@dataclass(frozen=True)
class Settings:
    """The parameters at one moment."""

    library: str = _parameter("", _TEXT, "The file of taught objects", read_only=True)
    min_probability: float = _parameter(0.5, _number(0, 1), "Report nothing less probable")
    only: tuple[str, ...] | str = _parameter("", _NAMES, "Report these objects alone; empty for all")
    max_instances: int = _parameter(
        0, _number(0, types=(int,)), "Report so many of each name at most, the best; 0 for all"
    )
    workspace_region: tuple[float, ...] | str = _parameter(
        "", _REGION, "Pixels; objects are sought only there"
    )
    workspace_box: tuple[float, ...] | str = _parameter("", _BOX, "Metres; objects are sought only there")
    workspace_frame: str = _parameter("", _FRAME, "The frame of workspace_box; empty for that of the poses")
    enabled: bool = _parameter(True, _FLAG, "If false, images are taken only for a service call")
    max_rate: float = _parameter(0.0, _number(0), "The most images to process a second; 0 for no limit")
    image_transport: str = _parameter("raw", _one_of("raw", "compressed"), "How images are sent")
    depth_image_transport: str = _parameter(
        "raw", _one_of("raw", "compressedDepth", "compressed"), "How depth is sent"
    )
    reliability: str = _parameter(
        "auto", _one_of("auto", "reliable", "best_effort"), "Of images and depth; auto follows the publisher"
    )
    rectified: bool = _parameter(False, _FLAG, "The images are rectified: use P, not K and D")
    horizontal_fov: float = _parameter(
        0.0, _number(0, 179), "Degrees, for a rough pose from an uncalibrated camera; 0 for none"
    )
    depth_scale: float = _parameter(0.0, _number(0), "Metres per unit of depth; 0 takes it from the encoding")
    depth_registered: bool = _parameter(
        False, _FLAG, "Depth is registered to the image, even if its frame_id is another"
    )
    target_frame: str = _parameter("", _FRAME, "The frame of all poses; empty for the camera's")
    frame_prefix: str = _parameter(
        "auto", _FRAME, "Goes before each TF frame; auto is the namespace and a slash"
    )
    threads: int = _parameter(2, _number(1, 256, (int,)), "The most cores to use", read_only=True)
    max_image_size: int = _parameter(
        1280, _number(64, types=(int,)), "Pixels; longer images are searched at this size", read_only=True
    )

    @property
    def camera(self) -> CameraOptions:
        return CameraOptions(**{each.name: getattr(self, each.name) for each in fields(CameraOptions)})

    @property
    def sought(self) -> set[str] | None:
        """The names in `only`, or None for all. YAML reads the name 7 as a number."""
        return {str(name) for name in _as_list(self.only)} - {""} or None

    @property
    def region(self) -> list[float]:
        return _as_numbers(self.workspace_region)

    @property
    def box(self) -> list[float]:
        return _as_numbers(self.workspace_box)

    @property
    def box_frame(self) -> str:
        """The frame of the workspace's box; empty for the camera's, or if there is no box."""
        return (self.workspace_frame or self.target_frame) if self.box else ""

    def prefix(self, namespace: str) -> str:
        return (f"{namespace}/" if self.frame_prefix == "auto" else self.frame_prefix).lstrip("/")


_FIELDS = {each.name: each for each in fields(Settings)}


def declare_settings(node: Node) -> Callable[[], Settings]:
    """Declare the parameters, and return a function that gives their present values."""
    defaults = {"library": str(default_path())}
    for name, each in _FIELDS.items():
        descriptor = ParameterDescriptor(
            description=each.metadata["meaning"],
            additional_constraints=each.metadata["rule"][0],
            read_only=each.metadata["read_only"],
            dynamic_typing=True,  # or rclpy would refuse 60 where 60.0 is meant
        )
        node.declare_parameter(name, defaults.get(name, each.default), descriptor)
        if node.get_parameter(name).value is None:  # how an empty list arrives from a parameter file
            node.set_parameters([Parameter(name, value=defaults.get(name, each.default))])
    if not (result := _check(node.get_parameters(list(_FIELDS)))).successful:
        raise BadInput(result.reason)
    node.add_on_set_parameters_callback(_check)
    return lambda: Settings(**{name: node.get_parameter(name).value for name in _FIELDS})


def _check(parameters: list[Parameter]) -> SetParametersResult:
    for parameter in parameters:
        if parameter.name in _FIELDS:
            allowed, test = _FIELDS[parameter.name].metadata["rule"]
            if not test(parameter.value):
                reason = f"The parameter {parameter.name} must be {allowed}, not {parameter.value!r}."
                return SetParametersResult(successful=False, reason=reason)
    return SetParametersResult(successful=True)


def _as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | int | float) else list(value)


def _as_numbers(value: Any) -> list[float]:
    """Read a list, also one given as text: ROS refuses a list that mixes 0 with 0.5."""
    return [float(each) for each in (re.findall(r"[^][,\s]+", value) if isinstance(value, str) else value)]
