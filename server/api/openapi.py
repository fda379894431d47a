"""The OpenAPI file, made from the same declarations that check requests."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from retrieval.documents import Json
from server.api.routes import JSON, JSON_PARAMETERS, ROUTES, Bodies, Route
from server.schemas.common import Error, Task

_REFERENCE = "#/components/schemas/{model}"
_PART = re.compile(r"<(?:(\w+):)?(\w+)>")


class _WithoutDefaults(GenerateJsonSchema):
    """Generators of clients take a field that has a default for one that is always there."""

    def default_schema(self, schema: Any) -> Json:
        own = super().default_schema(schema)
        if (default := own.pop("default", None)) not in (None, "", [], {}):
            own["x-default"] = default
        return own


@cache
def describe_api() -> Json:
    paths: dict[str, Json] = {}
    schemas: Json = {}
    for route in ROUTES:
        paths.setdefault(_PART.sub(r"{\2}", route.path), {})[route.method.lower()] = _operation(
            route, schemas
        )
    return {
        "openapi": "3.1.0",
        "info": {"title": "nearfold", "version": version("nearfold")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _named(model: type[BaseModel], shared: Json) -> Json:
    """Add a model's schema, and those that it refers to, to the shared ones. Return a reference to it."""
    schema = model.model_json_schema(ref_template=_REFERENCE, schema_generator=_WithoutDefaults)
    for name, own in {**schema.pop("$defs", {}), model.__name__: schema}.items():
        if shared.setdefault(name, own) != own:
            raise ValueError(f"Two models are named {name}.")
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def _content(schemas: Mapping[str, Any]) -> Json:
    return {"content": {media_type: {"schema": schema} for media_type, schema in schemas.items()}}


def _operation(route: Route, shared: Json) -> Json:
    def content(bodies: Bodies) -> Json:
        return _content({media_type: _named(model, shared) for media_type, model in bodies.items()})

    is_twin = sum(other.handler is route.handler for other in ROUTES) > 1
    responses = {
        **{str(status): {"description": "Done.", **content(route.gives)} for status in route.statuses},
        **(
            {"202": {"description": "Ask again after this task.", **content({JSON: Task})}}
            if route.may_queue
            else {}
        ),
        "default": {"description": "What went wrong, and what to do next.", **content({JSON: Error})},
    }
    _named(route.query, shared)
    operation = {
        "operationId": route.handler.__name__ + (f"_by_{route.method.lower()}" if is_twin else ""),
        "summary": route.handler.__doc__,
        "parameters": [*_path_parameters(route), *_query_parameters(shared[route.query.__name__])],
        "responses": responses,
    }
    if route.role:
        operation |= {
            "description": f"Where keys are set, takes the {route.role} role."
            + " It keeps to a key's filter." * route.filtered,
            "security": [{"key": []}, {}],
        }
    if bodies := {JSON: route.body} if route.body else route.raw_body:
        operation["requestBody"] = content(bodies)
    return operation


def _path_parameters(route: Route) -> list[Json]:
    kinds = {"int": {"type": "integer", "minimum": 0}}
    return [
        {
            "name": name,
            "in": "path",
            "required": True,
            "schema": kinds.get(kind, {"type": "string", "minLength": 1}),
        }
        for kind, name in _PART.findall(route.path)
    ]


def _query_parameters(schema: Json) -> list[Json]:
    parameters = []
    for name, own in schema["properties"].items():
        # A URL has no null: the parameter is left out instead.
        kinds = [kind for kind in own.get("anyOf", [own]) if kind.get("type") != "null"]
        plain = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
        parameter = {"name": name, "in": "query", "required": name in schema.get("required", ())}
        parameter |= _content({JSON: plain}) if name in JSON_PARAMETERS else {"schema": plain}
        parameters.append(parameter | ({"description": own["description"]} if "description" in own else {}))
    return parameters
