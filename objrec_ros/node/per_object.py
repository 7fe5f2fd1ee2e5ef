"""What is costly to make of an object, and is needed in every frame."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from objrec_ros.errors import UnknownObject
from objrec_ros.library.library import KnownObject
from objrec_ros.recognizer import Recognizer

T = TypeVar("T")


class PerObject(Generic[T]):
    """Calls `make(recognizer, name)` when a name is first asked for, and after its object has changed."""

    def __init__(self, recognizer: Recognizer, make: Callable[[Recognizer, str], T]) -> None:
        self._recognizer, self._make = recognizer, make
        self._made: dict[str, tuple[KnownObject, T]] = {}

    def get(self, name: str) -> T | None:
        """Return None for an object that was forgotten since it was found. Any thread may ask."""
        objects = self._recognizer.objects
        made = {each: entry for each, entry in self._made.items() if objects.get(each) is entry[0]}
        if name not in made and name in objects:
            with suppress(UnknownObject):
                made[name] = objects[name], self._make(self._recognizer, name)
        self._made = made
        return made[name][1] if name in made else None
