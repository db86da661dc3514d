"""Every failure as JSON that says what to do, and names the field at fault."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from ray.exceptions import RayActorError, RayError
from ray.serve.exceptions import DeploymentUnavailableError
from starlette.exceptions import HTTPException

from inkmill.errors import InkmillError, suggest
from inkmill.protocol import Problem
from serving.forms import FILES, FORMS

RETRY_SECONDS = 2
_UNAVAILABLE = (RayActorError, DeploymentUnavailableError)

log = logging.getLogger("ray.serve")


class Refusal(HTTPException):
    def __init__(self, status: int, message: str, field: str | None = None, headers: Mapping[str, str] = {}) -> None:
        later = {"Retry-After": str(RETRY_SECONDS)} if status in (429, 503) else {}
        super().__init__(status, message, later | dict(headers))
        self.field = field

    @property
    def problem(self) -> Problem:
        return Problem(error=f"{self.field}: {self.detail}" if self.field else self.detail, field=self.field)

    def reply(self) -> JSONResponse:
        return JSONResponse(self.problem.model_dump(), self.status_code, self.headers)


def refusal_for(error: Exception, request: Request) -> Refusal:
    match error:
        case Refusal():
            return error
        case InkmillError():
            return Refusal(422, str(error), error.field)
        case RequestValidationError():
            return _bad_field(error, request.url.path.rpartition("/")[2])
        case HTTPException(status_code=400):
            return Refusal(400, f"the form cannot be read ({error.detail}); send pictures as files, as curl -F does")
        case HTTPException():
            return Refusal(error.status_code, f"{error.detail}; see /docs", headers=error.headers or {})
    log.error("%s failed", request.scope["id"], exc_info=error)
    if isinstance(error, _UNAVAILABLE):
        return Refusal(503, "the replica that had this request has ended; try again")
    return Refusal(500, "the server failed; its log has the cause, under this reply's X-Request-ID")


def _bad_field(error: RequestValidationError, action: str) -> Refusal:
    # A misspelling explains most.
    first: dict[str, Any] = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    field = str(first["loc"][1]) if len(first["loc"]) > 1 else None
    if first["type"] == "extra_forbidden":
        return Refusal(422, f"unknown field; {suggest(str(field), FORMS[action].model_fields)}", field)
    if field in FILES:
        return Refusal(422, f"send it as a file in a multipart form, as in curl -F {field}=@FILE", field)
    return Refusal(422, first["msg"], field)


def explain_failures(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> JSONResponse:
        return refusal_for(error, request).reply()

    for kind in (InkmillError, RequestValidationError, HTTPException, RayError, DeploymentUnavailableError, Exception):
        app.add_exception_handler(kind, handle)
