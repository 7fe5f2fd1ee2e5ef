"""Slow callbacks run on threads, so that the executor goes on taking frames and other calls."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from objrec_ros.node.health import explain

_THREADS = 16  # they mostly wait: for a frame, or for their turn at the library


class Background:
    """Answers requests. A refusal goes into the reply's `success` and `message`, or else into the log."""

    def __init__(self, node: Node) -> None:
        self._node, self._pool = node, ThreadPoolExecutor(_THREADS, "call")
        self._group = ReentrantCallbackGroup()
        self.unanswered = 0

    def serve(self, kind: Any, name: str, handler: Callable[[Any, Any], None]) -> None:
        """Offer a service whose `handler(request, reply)` fills in the reply, or raises to refuse."""

        async def callback(request: Any, reply: Any) -> Any:
            return await self._answer(handler, request, reply)

        self._node.create_service(kind, name, callback, callback_group=self._group)

    def serve_action(self, kind: Any, name: str, handler: Callable[[Any, Any], None]) -> None:
        """Offer an action whose `handler(goal_handle, result)` does likewise, and returns when cancelled."""

        async def execute(handle: Any) -> Any:
            result = await self._answer(handler, handle, kind.Result())
            if handle.is_cancel_requested:
                handle.canceled()
            elif result.success:
                handle.succeed()
            else:
                handle.abort()
            return result

        ActionServer(
            self._node,
            kind,
            name,
            execute,
            callback_group=self._group,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    async def _answer(self, handler: Callable[[Any, Any], None], request: Any, reply: Any) -> Any:
        """Run a handler on a thread, and return its reply."""
        executor: Any = self._node.executor
        done = Future(executor=executor)

        def work() -> None:
            try:
                handler(request, reply)
                done.set_result(None)
            except Exception as error:
                done.set_result(explain(error, self._node))
            executor.wake()  # it looks at waiting coroutines only when something wakes it

        self.unanswered += 1
        self._pool.submit(work)
        refusal = await done
        self.unanswered -= 1
        if hasattr(reply, "success"):
            reply.success, reply.message = refusal is None, refusal or reply.message
        elif refusal:
            self._node.get_logger().error(refusal)
        return reply

    def close(self) -> None:
        self._pool.shutdown()
