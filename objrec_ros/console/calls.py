"""The recognising node's services, as coroutines."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.task import Future

from objrec_ros.console.plain_words import NodeHealth
from objrec_ros.errors import ObjrecError
from objrec_ros.srv import Edit, Forget, GetPicture, Learn, ListObjects

_SERVICES = {
    Learn: "learn",
    Edit: "edit",
    Forget: "forget",
    ListObjects: "list_objects",
    GetPicture: "get_picture",
}
_POLL = 0.01  # seconds between looks at a call
_READING = 5.0  # seconds after which a call that only reads counts as lost
_CHANGING = 300.0  # the same for the others: forgetting one example of hundreds learns the rest again
_LIST_AGE = 1.0  # seconds for which one list of the objects serves all viewers


class NoAnswer(ObjrecError):
    """The node is gone, or a call was lost."""


class Calls:
    """One call at a time goes to each service, so no number of viewers can flood the node."""

    def __init__(self, node: Node, health: NodeHealth) -> None:
        self._node, self.health = node, health
        self._clients = {
            kind: (node.create_client(kind, f"{health.name}/{name}"), asyncio.Lock())
            for kind, name in _SERVICES.items()
        }
        self._listing = asyncio.Lock()
        self._objects: list[Any] = []
        self._listed_at: float | None = None  # None after a change

    async def call(self, kind: Any, **fields: Any) -> Any:
        """Return a service's reply. A refusal is raised, in the node's own words."""
        (client, turn), reads = self._clients[kind], kind in (ListObjects, GetPicture)
        async with turn:
            await self.until(client.service_is_ready, _READING)
            future = await self.send(client.call_async, kind.Request(**fields))
            try:
                reply = await self.result(future, _READING if reads else _CHANGING)
            finally:
                client.remove_pending_request(future)
        if not reads:
            async with self._listing:  # a list that is on its way may be from before the change
                self._listed_at = None
        if not getattr(reply, "success", True):
            raise ObjrecError(reply.message)
        return reply

    async def objects(self) -> list[Any]:
        """Return the KnownObject messages; the last ones heard while the node does not answer."""
        async with self._listing:
            if self.health.alive and (
                self._listed_at is None or time.monotonic() > self._listed_at + _LIST_AGE
            ):
                try:
                    self._objects = (await self.call(ListObjects)).objects
                except NoAnswer:
                    return self._objects
                self._listed_at = time.monotonic()
            return self._objects

    async def send(self, sender: Callable[..., Future], *arguments: Any) -> Future:
        """Send from the ROS thread: from any other, rclpy drops a reply that overtakes its bookkeeping."""
        executor: Any = self._node.executor
        future: Future = await self.result(executor.create_task(sender, *arguments))
        return future

    async def result(self, future: Future, seconds: float = _READING) -> Any:
        await self.until(future.done, seconds)
        return future.result()

    async def until(self, condition: Callable[[], bool], seconds: float) -> None:
        """Wait for something that the ROS thread brings about, for as long as the node lives."""
        deadline = time.monotonic() + seconds
        while not condition():
            if not self.health.alive:
                raise NoAnswer("{heading}. {detail}".format(**self.health.absence()))
            if time.monotonic() > deadline:
                raise NoAnswer(f"{self.health.name} did not answer within {seconds:.0f} s. Try again.")
            await asyncio.sleep(_POLL)
