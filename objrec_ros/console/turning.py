"""Teaching by turning: one goal of ~/learn_sequence, which every viewer sees and any can end."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from rclpy.action import ActionClient
from rclpy.node import Node
from sensor_msgs.msg import RegionOfInterest

from objrec_ros.action import LearnSequence
from objrec_ros.console import replies
from objrec_ros.console.calls import Calls
from objrec_ros.errors import ObjrecError

_DURATION = 120.0  # seconds: time for all sides, and an end if the viewer walks away
_START = 5.0  # seconds to find the action's server
_OVERTIME = 60.0  # seconds that the node may need to finish


class Turning:
    def __init__(self, node: Node, calls: Calls) -> None:
        self._calls = calls
        self._client = ActionClient(node, LearnSequence, f"{calls.health.name}/learn_sequence")
        self._task: asyncio.Task[None] | None = None
        self._stopping = False
        self._ends_at = 0.0
        self._state: dict[str, Any] = {}

    @property
    def running(self) -> bool:
        return self._task is not None and not self._task.done()

    def state(self) -> dict[str, Any]:
        """Describe the goal under way, or how the last one ended."""
        return {**self._state, "running": self.running, "seconds": max(0, self._ends_at - time.monotonic())}

    def start(self, name: str, roi: RegionOfInterest, width: float) -> None:
        if self.running:
            raise ObjrecError(f"{self._state['name']!r} is being taught by turning. Finish that first.")
        self._stopping, self._ends_at = False, time.monotonic() + _DURATION
        self._state = {"name": name, "started": time.time(), "directions": []}
        goal = LearnSequence.Goal(name=name, roi=roi, width=width, duration=_DURATION)
        self._task = asyncio.create_task(self._run(goal))

    async def stop(self) -> None:
        """End the goal, which keeps what it has learned."""
        self._stopping = True
        if self._task is not None:
            await asyncio.shield(self._task)

    async def _run(self, goal: LearnSequence.Goal) -> None:
        calls = self._calls
        try:
            await calls.until(self._client.server_is_ready, _START)
            handle = await calls.result(await calls.send(self._client.send_goal_async, goal, self._hear))
            ending = await calls.send(handle.get_result_async)
            await calls.until(lambda: ending.done() or self._stopping, _DURATION + _OVERTIME)
            if not ending.done():
                await calls.send(handle.cancel_goal_async)
            result = (await calls.result(ending, _OVERTIME)).result
            self._state.update(success=result.success, message=result.message)
        except ObjrecError as error:
            self._state.update(success=False, message=str(error))

    def _hear(self, message: Any) -> None:
        feedback = message.feedback
        self._state.update(
            in_view=feedback.in_view,
            object=replies.known_object(feedback.object),
            directions=[(each.x, each.y, each.z) for each in feedback.directions],
        )
