"""The requests that the page makes. A sample is named by its number, and never by a path."""

import threading
from collections.abc import Callable
from functools import cache, partial
from importlib import resources
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lexatom.annotate import views
from lexatom.annotate.layout import lay_out
from lexatom.annotate.session import Session, Snapshot
from lexatom.annotate.views import Json
from lexatom.report.pictures import picture
from lexatom.workflows.options import ExportOptions

_MAX_CARDS = 200
_SIDES = {"card": 512, "full": 4096}
# Named here, since the system's own table can be wrong about scripts.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_MEDIA_TYPES["svg"] = "image/svg+xml"


class _Api:
    """Each method takes a request's values, and runs on a thread of the pool."""

    def __init__(self, session: Session) -> None:
        self._session, self._mapping = session, threading.Lock()
        self._places = cache(lambda: lay_out(session.collection.labeller.pool.features))

    def state(self, _: Json) -> Json:
        self._session.refresh()
        return {"state": views.state(self._session)}

    def with_state(self, method: Callable[[Json], Json], values: Json) -> Json:
        return method(values) | self.state({})

    def questions(self, values: Json) -> Json:
        samples = self._session.questions(_count(values))
        return {"cards": None if samples is None else self._cards(samples)} | self.state({})

    def listed(self, values: Json) -> Json:
        samples = views.listed(self._session, self._snapshot, values["view"], values["key"])
        n = _count(values)
        start = max(min(int(values["start"]), len(samples) - 1), 0)
        cards = self._cards(samples[start : start + n].tolist())
        return {"cards": cards, "start": start, "total": len(samples)}

    def detail(self, values: Json) -> Json:
        return views.detail(self._session, self._snapshot, *self._samples([values["sample"]]))

    def picture(self, values: Json) -> Response:
        (sample,) = self._samples([values["sample"]])
        place = int(self._session.collection.places[sample])
        content = picture(self._session.dataset, place, _SIDES[values["size"]], "WEBP")
        return Response(content, 200, {"Cache-Control": "private, max-age=3600"}, "image/webp")

    def places(self, _: Json) -> Response:
        self._require_model()
        with self._mapping:
            places = self._places()[self._session.collection.labeller.pool.samples]
        return Response(places.tobytes(), media_type="application/octet-stream")

    def colours(self, _: Json) -> Json:
        return views.map_labels(self._snapshot)

    def cards(self, values: Json) -> Json:
        return {"cards": self._cards(self._samples(values["samples"][:_MAX_CARDS]))}

    def answer(self, values: Json) -> Json:
        samples = self._samples(values["samples"])
        self._session.answer(samples, values["labels"])
        return {"cards": self._cards(samples[:_MAX_CARDS])}

    def region(self, values: Json) -> Json:
        samples = self._samples(values["samples"])
        return {"count": self._session.label_region(samples, values["label"])}

    def create(self, values: Json) -> Json:
        return {"name": self._session.create_class(str(values["name"]))}

    def rename(self, values: Json) -> Json:
        self._require_model()
        self._session.rename_class(values["old"], str(values["new"]))
        return {}

    def undo(self, _: Json) -> Json:
        description, samples = self._session.undo()
        return {"description": description, "cards": self._cards(list(samples[:_MAX_CARDS]))}

    def target(self, values: Json) -> Json:
        self._session.set_max_error(float(values["maxError"]))
        return {}

    def export(self, values: Json) -> Json:
        self._require_model()
        options = ExportOptions(values["split"], bool(values["onlyOk"]), bool(values["links"]))
        return self._session.export(options, as_table=bool(values["asTable"]))._asdict()

    @property
    def _snapshot(self) -> Snapshot:
        if self._session.snapshot is None:
            raise ValueError("The samples are still being read.")
        return self._session.snapshot

    def _require_model(self) -> None:
        _ = self._snapshot

    def _samples(self, values: list[Any]) -> list[int]:
        """These as numbers of samples."""
        numbers = range(len(self._snapshot.outcome.notes))
        if not all(type(value) is int and value in numbers for value in values):
            raise ValueError(f"Samples are numbered from 0 to {numbers[-1]}.")
        return values

    def _cards(self, samples: list[int]) -> list[Json]:
        return [views.card(self._session, self._snapshot, sample) for sample in samples]


def make_app(session: Session) -> Starlette:
    """The page, its files and its requests."""
    api = _Api(session)
    readers: dict[str, Callable[[Json], Json | Response]] = {
        "/api/state": api.state,
        "/api/questions": api.questions,
        "/api/list": api.listed,
        "/api/samples/{sample:int}": api.detail,
        "/api/samples/{sample:int}/{size}": api.picture,
        "/api/places": api.places,
        "/api/colours": api.colours,
    }
    writers = (api.answer, api.region, api.create, api.rename, api.undo, api.target, api.export)
    routes = [Route(path, _endpoint(method)) for path, method in readers.items()]
    routes.append(Route("/api/cards", _endpoint(api.cards), methods=["POST"]))
    for method in writers:
        endpoint = _endpoint(partial(api.with_state, method))
        routes.append(Route(f"/api/{method.__name__}", endpoint, methods=["POST"]))
    for file in resources.files("lexatom.annotate").joinpath("page").iterdir():
        if media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            path = "/" + file.name.removesuffix("index.html")
            routes.append(Route(path, _file(file.read_bytes(), media_type)))
    return Starlette(routes=routes)


def _endpoint(method: Callable[[Json], Json | Response]) -> Callable[[Request], Any]:
    def respond(values: Json) -> Response:
        result = method(values)
        return result if isinstance(result, Response) else JSONResponse(result)

    async def endpoint(request: Request) -> Response:
        try:
            values = await request.json() if request.method == "POST" else request.query_params
            return await run_in_threadpool(respond, {**values, **request.path_params})
        except OSError as error:
            problem, status = f"{error.filename or 'The disk'}: {error.strerror}.", 500
        except ValueError as error:
            problem, status = str(error), 400
        except (KeyError, TypeError) as error:
            problem, status = f"The request lacks a value, or has a wrong one: {error}.", 400
        return JSONResponse({"error": problem.encode(errors="replace").decode()}, status)

    return endpoint


def _file(content: bytes, media_type: str) -> Callable[[Request], Any]:
    async def endpoint(_: Request) -> Response:
        return Response(content, media_type=media_type)

    return endpoint


def _count(values: Json) -> int:
    return max(min(int(values["n"]), _MAX_CARDS), 1)
