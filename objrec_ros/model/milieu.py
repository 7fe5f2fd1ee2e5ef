"""What a robot's own surroundings add to the shipped statistics of clutter."""

from __future__ import annotations

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Milieu:
    """By object: the log odds by which clutter here resembles it more than clutter elsewhere does."""

    resemblance: dict[str, float] = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        return json.dumps(self.resemblance).encode()

    @staticmethod
    def from_bytes(data: bytes) -> Milieu:
        return Milieu(json.loads(data))
