"""The page's requests. None of them names a file: those are fixed when the session starts."""

import json
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route

from changekit.app import state
from changekit.app.check import Design
from changekit.app.guard import Guard
from changekit.app.pictures import TILE, doubt_tile, map_tile
from changekit.app.pyramid import NotReadyError
from changekit.app.session import Session
from changekit.app.shapes import drawn
from changekit.app.store import Undo
from changekit.errors import ChangekitError, InputError
from changekit.notices import Notice, notice
from changekit.support.bounded_json import load_json
from changekit.support.grid import Window

#: Takes the session and a request's parameters, and returns a response or plain values.
Handler = Callable[[Session, Mapping[str, Any]], Any]

_MOST_BYTES = 2**20
_LONGEST_WAIT = 20  # seconds before a page that waits for news is told that there is none
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def make_app(session: Session, token: str) -> Starlette:
    gets: dict[str, Handler] = {
        "/": _static,
        "/static/{name}": _static,
        "/scene": lambda session, _: state.scene(session),
        "/state": _state,
        "/labels": lambda session, _: state.labels(session),
        "/pixel/{row:int}/{column:int}": _pixel,
        "/image/{date:int}/{level:int}/{row:int}/{column:int}": _image,
        "/map/{level:int}/{row:int}/{column:int}": _map,
        "/doubt/{level:int}/{row:int}/{column:int}": _doubt,
        "/report": _report,
    }
    posts: dict[str, Handler] = {
        "/edit": _edit,
        "/next": _next,
        "/finish": _finish,
        "/cancel": _cancel,
        "/answer": _answer,
    }
    routes = [
        Route(path, _endpoint(session, handler), methods=[method])
        for method, handlers in (("GET", gets), ("POST", posts))
        for path, handler in handlers.items()
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)], middleware=[Middleware(Guard, token)]
    )


def _endpoint(session: Session, handler: Handler) -> Callable:
    async def endpoint(request: Request) -> Response:
        try:
            given = {**request.query_params, **await _body(request), **request.path_params}
            result = await run_in_threadpool(handler, session, given)
        except NotReadyError:
            return Response(status_code=204)
        except ChangekitError as error:
            return _refusal(error.notice, 409)
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            return _refusal(notice("page-request", cause=repr(error)), 400)
        return result if isinstance(result, Response) else _json(result)

    return endpoint


def _refusal(said: Notice, status: int) -> Response:
    return _json({"error": said.text(flags=True), "code": said.code}, status)


def _json(value: object, status: int = 200) -> Response:
    """In ASCII, which can spell a file name that is not UTF-8."""
    return Response(json.dumps(value), status, media_type="application/json")


async def _body(request: Request) -> dict[str, Any]:
    body = b""
    async for part in request.stream():
        body += part
        if len(body) > _MOST_BYTES:
            raise InputError("page-request-size", limit=_MOST_BYTES)
    return dict(load_json(body, "The request")) if body else {}


def _static(session: Session, given: Mapping[str, Any]) -> Response:
    own = {file.name: file for file in files("changekit.app").joinpath("static").iterdir()}
    shared = files("changekit.reports").joinpath("templates")
    own |= {name: shared / name for name in ("viewer.js", "viewer.css")}
    file = own.get(given.get("name", "index.html"))
    if not file:
        return Response(status_code=404)
    return Response(file.read_bytes(), media_type=_TYPES[file.name.rpartition(".")[2]])


def _state(session: Session, given: Mapping[str, Any]) -> Any:
    known = int(given.get("after", -1))
    session.news.wait_for(lambda: session.news.version != known, _LONGEST_WAIT)
    return state.state(session)


def _pixel(session: Session, given: Mapping[str, Any]) -> Any:
    row, column = _inside(session, given["row"], given["column"], 1)[:2]
    return state.pixel(session, row, column)


def _image(session: Session, given: Mapping[str, Any]) -> Response:
    bands, clip, within = _numbers(given["bands"]), float(given.get("clip", 0)), None
    if given.get("within"):
        view = Window(*_numbers(given["within"])).clip(session.pair.grid.window)
        within = None if 0 in view.shape else view
    picture = session.pictures.tile(given["date"], *_tile(session, given), bands, clip, within)
    return Response(picture, media_type="image/png" if picture[1:4] == b"PNG" else "image/jpeg")


def _map(session: Session, given: Mapping[str, Any]) -> Response:
    fit = session.refitter.fit
    classes, _ = session.live.tile(fit, *_tile(session, given))
    colours = fit.classes.colours(session.store.contents.notes.get("colours", {}))
    return Response(map_tile(classes, list(colours.values())), media_type="image/png")


def _doubt(session: Session, given: Mapping[str, Any]) -> Response:
    fit = session.refitter.fit
    _, evidence = session.live.tile(fit, *_tile(session, given))
    slope = fit.model.calibration.slope if fit.model else 1
    return Response(doubt_tile(slope * evidence), media_type="image/png")


def _report(session: Session, given: Mapping[str, Any]) -> Response:
    if not state.state(session)["finish"]["made"]:
        raise InputError("page-no-report")
    headers = {"Content-Security-Policy": "sandbox allow-scripts allow-modals"}
    return FileResponse(session.finishing.outputs.files.report, headers=headers)


def _edit(session: Session, given: Mapping[str, Any]) -> Undo:
    store, edit = session.store, given["edit"]
    if edit in ("paint", "erase"):
        area = drawn(given["tool"], given["path"], given.get("size", 1), session.pair.grid)
    match edit:
        case "paint":
            undo = store.paint(area, given["name"], asked=bool(given.get("asked")))
        case "erase":
            undo = store.erase(area, whole=given["tool"] == "click")
        case "revert":
            undo = store.revert(given["change"])
        case "add_class":
            undo = store.add_class(str(given["name"]))
        case "remove_class":
            undo = store.remove_class(given["name"])
        case "rename_class":
            undo = session.rename_class(given["name"], str(given["to"]))
        case "recolour_class":
            undo = store.recolour_class(given["name"], given["colour"])
        case _:
            raise KeyError(edit)
    session.refitter.request()
    return undo


def _next(session: Session, given: Mapping[str, Any]) -> Any:
    if skipped := given.get("skipped"):
        session.guide.skip(*_inside(session, int(skipped[1]), int(skipped[0]), 1)[:2])
    row, column = session.guide.next(session.refitter.fit)
    return [column + 0.5, row + 0.5]


def _finish(session: Session, given: Mapping[str, Any]) -> Any:
    design, zones = None, session.finishing.outputs.zones
    if "points" in given:
        design = Design(n=int(given["points"]), **zones)
    elif "error" in given:
        design = Design(target_error=float(given["error"]), **zones)
    session.finish(design=design, replace=given.get("replace") is True)
    return state.state(session)


def _cancel(session: Session, given: Mapping[str, Any]) -> Any:
    session.finishing.cancelled = True
    return {}


def _answer(session: Session, given: Mapping[str, Any]) -> Any:
    session.finishing.answer(given["point"], given["name"], trained=session.refitter.fit.trained)
    return state.state(session)


def _tile(session: Session, given: Mapping[str, Any]) -> tuple[Window, int]:
    """A tile's window, and the side of its cells."""
    step = 2 ** min(given["level"], 32)
    return _inside(session, given["row"], given["column"], TILE * step), step


def _inside(session: Session, row: int, column: int, side: int) -> Window:
    square = Window(row * side, column * side, (row + 1) * side, (column + 1) * side)
    window = square.clip(session.pair.grid.window)
    if 0 in window.shape:
        raise InputError("page-outside")
    return window


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, str(text).split(",")))
