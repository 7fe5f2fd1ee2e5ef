"""What a request says, checked. rclpy aborts the process on a value that does not fit its field."""

from __future__ import annotations

import json
from typing import Any

from aiohttp import web
from geometry_msgs.msg import Point
from sensor_msgs.msg import RegionOfInterest

from objrec_ros.errors import BadInput
from objrec_ros.limits import MAX_IMAGE_SIDE, check_name

MAX_REQUEST = 8192  # bytes: two of the longest names fit, however they are escaped
_MAX_ID = 2**32 - 1


class Form:
    """The fields of one request. One that is left out reads as its message field's default."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    @classmethod
    async def of(cls, request: web.Request) -> Form:
        # Another site's form cannot send this type, and its scripts must ask first, which we never grant.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.")
        try:
            fields = json.loads(await request.read())
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise BadInput("The request is not a JSON object.")
        return cls(fields)

    def name(self, key: str = "name") -> str:
        return check_name(self._fields.get(key))

    def has(self, key: str) -> bool:
        return key in self._fields

    def flag(self, key: str) -> bool:
        value = self._fields.get(key, False)
        if not isinstance(value, bool):
            raise BadInput(f"{key} must be true or false.")
        return value

    def id(self, key: str) -> int:
        value = self._fields.get(key, 0)
        if type(value) is not int or not 0 <= value <= _MAX_ID:
            raise BadInput(f"{key} must be a whole number from 0 to {_MAX_ID}.")
        return value

    def width(self) -> float:
        """Metres. The node says which are too small or too large for an object."""
        value = self._fields.get("width", 0)
        if not _is_number(value, _MAX_ID):
            raise BadInput("The width must be a positive number.")
        return float(value)

    def point(self) -> Point:
        x, y = map(float, self._pixels("point", 2))
        return Point(x=x, y=y)

    def roi(self) -> RegionOfInterest:
        x, y, width, height = map(round, self._pixels("roi", 4))
        return RegionOfInterest(x_offset=x, y_offset=y, width=width, height=height)

    def _pixels(self, key: str, count: int) -> list[float]:
        values = self._fields.get(key, [0] * count)
        is_list = isinstance(values, list) and len(values) == count
        if not (is_list and all(_is_number(value, MAX_IMAGE_SIDE) for value in values)):
            raise BadInput(f"{key} must be {count} numbers from 0 to {MAX_IMAGE_SIDE}.")
        return list(values)


def query_number(request: web.Request, key: str) -> int:
    text = request.query.get(key, "0")
    if not (text.isdecimal() and len(text) < 20):
        raise BadInput(f"{key} must be a whole number.")
    return int(text)


def _is_number(value: Any, most: float) -> bool:
    return type(value) in (int, float) and 0 <= value <= most
