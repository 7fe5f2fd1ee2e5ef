"""The page's files, and the requests that it makes. Each reads its form, calls the node and replies."""

from __future__ import annotations

import asyncio
from pathlib import Path

from aiohttp import web

from objrec_ros.console import replies
from objrec_ros.console.calls import Calls, NoAnswer
from objrec_ros.console.forms import MAX_REQUEST, Form, query_number
from objrec_ros.console.guards import Guard, Handler
from objrec_ros.console.live_view import LiveView
from objrec_ros.console.plain_words import NodeHealth
from objrec_ros.console.turning import Turning
from objrec_ros.errors import ObjrecError
from objrec_ros.srv import Edit, Forget, GetPicture, Learn

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {path.name: path for path in Path(__file__).with_name("page").iterdir() if path.suffix in _TYPES}
_THUMBNAIL_SIZE = 256  # pixels


class Routes:
    def __init__(self, health: NodeHealth, view: LiveView, calls: Calls, turning: Turning) -> None:
        self._health, self._view, self._calls, self._turning = health, view, calls, turning

    def application(self, guard: Guard) -> web.Application:
        application = web.Application(middlewares=[_refusals, guard.check], client_max_size=MAX_REQUEST)
        application.on_response_prepare.append(guard.add_headers)
        application.add_routes(
            [
                web.get("/", _page),
                web.get("/{file}", _page),
                web.get("/api/state", self._state),
                web.get("/api/live", self._live),
                web.get("/api/example", self._example),
                web.post("/api/cut", self._cut),
                web.post("/api/learn", self._learn),
                web.post("/api/edit", self._edit),
                web.post("/api/forget", self._forget),
                web.post("/api/start_turning", self._start_turning),
                web.post("/api/stop_turning", self._stop_turning),
            ]
        )
        return application

    async def _state(self, request: web.Request) -> web.Response:
        objects = await self._calls.objects()
        return web.json_response(
            {
                "node": self._health.name,
                "alive": self._health.alive,
                "problems": self._health.problems(),
                "objects": [replies.known_object(each) for each in objects],
                "turning": self._turning.state(),
            }
        )

    async def _live(self, request: web.Request) -> web.Response:
        return web.json_response(await self._view.next(query_number(request, "after")))

    async def _example(self, request: web.Request) -> web.Response:
        form = Form({"name": request.query.get("name"), "id": query_number(request, "id")})
        reply = await self._calls.call(
            GetPicture, name=form.name(), example_id=form.id("id"), max_size=_THUMBNAIL_SIZE
        )
        return web.Response(body=replies.cut_picture(reply), content_type="image/jpeg")

    async def _cut(self, request: web.Request) -> web.Response:
        """Show what would be learned: from the live camera, or from the picture of an earlier cut."""
        form = await Form.of(request)
        where = {"point": form.point(), "roi": form.roi(), "preview_id": form.id("preview")}
        cut = await self._calls.call(Learn, name=form.name(), dry_run=True, **where)
        shown = await self._calls.call(GetPicture, preview_id=cut.preview_id, max_size=replies.PICTURE_SIZE)
        return web.json_response(
            {
                "preview": cut.preview_id,
                "certainty": cut.certainty,
                "outline": replies.outline(cut.outline),
                "picture": replies.data_url(await asyncio.to_thread(replies.cut_picture, shown)),
                "size": (shown.roi.width, shown.roi.height),
            }
        )

    async def _learn(self, request: web.Request) -> web.Response:
        form = await Form.of(request)
        reply = await self._calls.call(
            Learn,
            name=form.name(),
            preview_id=form.id("preview"),
            width=form.width(),
            ignore=form.flag("ignore"),
        )
        return web.json_response({"message": reply.message})

    async def _edit(self, request: web.Request) -> web.Response:
        form = await Form.of(request)
        new_name = form.name("new_name") if form.has("new_name") else ""
        await self._calls.call(Edit, name=form.name(), new_name=new_name, width=form.width())
        return web.json_response({})

    async def _forget(self, request: web.Request) -> web.Response:
        form = await Form.of(request)
        await self._calls.call(Forget, name=form.name(), example_id=form.id("example"))
        return web.json_response({})

    async def _start_turning(self, request: web.Request) -> web.Response:
        form = await Form.of(request)
        self._turning.start(form.name(), form.roi(), form.width())
        return web.json_response(self._turning.state())

    async def _stop_turning(self, request: web.Request) -> web.Response:
        await Form.of(request)
        await self._turning.stop()
        return web.json_response({})


async def _page(request: web.Request) -> web.Response:
    return _file(request.match_info.get("file", "index.html"))


def _file(name: str, status: int = 200) -> web.Response:
    if name not in _FILES:
        raise web.HTTPNotFound
    path = _FILES[name]
    return web.Response(text=path.read_text("utf-8"), content_type=_TYPES[path.suffix], status=status)


@web.middleware
async def _refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A refusal is plain text, which the page shows as it is. A person without the token gets a form."""
    try:
        return await handler(request)
    except web.HTTPUnauthorized:
        if request.path == "/":
            return _file("token.html", 401)
        raise
    except ObjrecError as error:
        return web.Response(text=str(error), status=503 if isinstance(error, NoAnswer) else 400)
