"""What FastAPI cannot tell about the API from the routes: keys, and the form of errors."""

from typing import Any

from fastapi import FastAPI

from footpath.gateway.web.problems import MEDIA_TYPE
from footpath.shared.schemas.api import Problem

DESCRIPTION = """Send `Authorization: Bearer KEY`. Each operation's `x-scopes` lists the scopes of
key that may call it, and `x-max-bytes` its largest body where that is not 1 MiB."""
_PROBLEMS = {
    "4XX": "The request was refused, and `detail` says why. 429 comes with `Retry-After`",
    "5XX": "The request could not be served. After 503, try again",
}


def complete_description(app: FastAPI) -> None:
    generate = app.openapi

    def completed() -> dict[str, Any]:
        document = generate()
        components = document["components"]
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        components["schemas"]["Problem"] = Problem.model_json_schema()
        for name in ("HTTPValidationError", "ValidationError"):
            components["schemas"].pop(name, None)
        content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for operation in (one for path in document["paths"].values() for one in path.values()):
            operation["security"] = [{"key": []}] if "x-scopes" in operation else []
            operation["responses"].pop("422", None)
            for status, meaning in _PROBLEMS.items():
                operation["responses"][status] = {"description": meaning, "content": content}
        return document

    app.openapi = completed  # type: ignore[method-assign]
