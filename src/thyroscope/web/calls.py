"""From a request to a plain function's arguments, and from its errors to a message."""

import json
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from thyroscope.exchange.receiver import Receiver
from thyroscope.visits.clinic import Clinic
from thyroscope.visits.scanning import Scanner
from thyroscope.web.login import Logins

LIMITS_MB = {"image": 2000, "picture": 400, "backup": 20_000}
_FORM_MB = 0.1


@dataclass(frozen=True)
class Call:
    request: Request
    clinic: Clinic
    form: dict[str, str]
    upload: Path | None

    @property
    def scanner(self) -> Scanner:
        return cast(Scanner, self.request.app.state.scanner)

    @property
    def receiver(self) -> Receiver:
        return cast(Receiver, self.request.app.state.receiver)

    @property
    def logins(self) -> Logins:
        return cast(Logins, self.request.app.state.logins)

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    def __getitem__(self, name: str) -> str:
        """From the path, the form or the query. What is left out is blank."""
        return str(self.request.path_params.get(name) or self.form.get(name) or self.request.query_params.get(name, ""))

    @property
    def file(self) -> tuple[Path, str]:
        """The upload, and the name that it had."""
        if not self.upload:
            raise HTTPException(400, "No file was sent.")
        return self.upload, unquote(self.request.headers.get("x-file-name", "upload"))


Handler = Callable[[Call], Response | dict[str, Any] | None]


class Routes(list[Route]):
    """Each handler runs in a thread. One that returns no response answers with JSON."""

    def get(self, path: str) -> Callable[[Handler], Handler]:
        return lambda handler: self._add(path, "GET", handler, None)

    def post(self, path: str, *, upload: str | None = None) -> Callable[[Handler], Handler]:
        """The body is a JSON object of texts, or given `upload`, one file of that kind."""
        return lambda handler: self._add(path, "POST", handler, upload)

    def _add(self, path: str, method: str, handler: Handler, upload: str | None) -> Handler:
        async def endpoint(request: Request) -> Response:
            state = request.app.state
            clinic = Clinic(state.store, operator=request.state.operator or "nobody")
            form = await _form(request) if method == "POST" and not upload else {}
            async with _received(request, upload) as file:
                answer = await run_in_threadpool(handler, Call(request, clinic, form, file))
            return answer if isinstance(answer, Response) else JSONResponse(answer or {})

        self.append(Route(path, endpoint, methods=[method]))
        return handler


async def _chunks(request: Request, limit_mb: float) -> AsyncIterator[bytes]:
    too_large = HTTPException(413, f"That is past the limit of {limit_mb:,g} MB.")
    if int(request.headers.get("content-length", 0)) > (left := limit_mb * 1e6):
        raise too_large
    async for chunk in request.stream():
        if (left := left - len(chunk)) < 0:
            raise too_large
        yield chunk


async def _form(request: Request) -> dict[str, str]:
    try:
        form = json.loads(b"".join([chunk async for chunk in _chunks(request, _FORM_MB)]) or b"{}")
        return {name: text.encode().decode() for name, text in form.items()}
    except ValueError, AttributeError, RecursionError:
        raise HTTPException(400, "The form was not understood.") from None


@asynccontextmanager
async def _received(request: Request, kind: str | None) -> AsyncIterator[Path | None]:
    """In the data folder, which is private."""
    if not kind:
        yield None
        return
    with tempfile.TemporaryDirectory(dir=request.app.state.store.scratch) as folder:
        with Path(folder, "upload").open("wb") as file:
            async for chunk in _chunks(request, LIMITS_MB[kind]):
                file.write(chunk)
        yield Path(folder, "upload")
