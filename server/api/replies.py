"""The shapes of the main bodies, by media type, for the OpenAPI file."""

from typing import Any

Schema = dict[str, Any]

_STRING, _INTEGER, _NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
_BOOLEAN, _OBJECT = {"type": "boolean"}, {"type": "object"}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _nullable(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def _object(required: str, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": required.split()}


def _json(schema: Schema) -> dict[str, Schema]:
    return {"application/json": schema}


_DOCUMENT = _object("", id=_STRING, title=_STRING, text=_STRING, labels=_list(_STRING), metadata=_OBJECT)
_ERROR = _object("code message", code=_STRING, message=_STRING)
_SPANS = _list(_list(_INTEGER))
_HIT = _object(
    "id score",
    **_DOCUMENT["properties"],
    score=_NUMBER,
    snippet=_STRING,
    highlights=_SPANS,
    title_highlights=_SPANS,
    page=_INTEGER,
    duplicates=_list(_STRING),
    explain=_object("", signals=_OBJECT, matched_terms=_list(_STRING), topic_words=_list(_STRING)),
)

ERROR = _json(_ERROR)
DOCUMENT = _json(_DOCUMENT)
DOCUMENTS_BODY = _json(_list(_DOCUMENT)) | {
    "application/x-ndjson": _STRING,
    "text/csv": _STRING,
    "multipart/form-data": _object("file", file={"type": "string", "format": "binary"}),
}
REPORT = _json(_object("id kind verdict", id=_INTEGER, kind=_STRING, verdict=_STRING)) | {
    "text/html": _STRING,
    "text/plain": _STRING,
}
HITS = _json(
    _object(
        "hits total total_exact mode model unknown_terms warnings took_ms",
        hits=_list(_HIT),
        total=_INTEGER,
        total_exact=_BOOLEAN,
        mode=_STRING,
        model=_nullable(_INTEGER),
        unknown_terms=_list(_STRING),
        did_you_mean=_STRING,
        facets={
            "type": "object",
            "additionalProperties": _list(_object("value count", value={}, count=_INTEGER)),
        },
        facets_over=_INTEGER,
        warnings=_list(_STRING),
        took_ms=_NUMBER,
    )
)
IMPORT = _json(
    _object(
        "added updated unchanged pruned repeated skipped notices",
        **dict.fromkeys(("added", "updated", "unchanged"), _INTEGER),
        **dict.fromkeys(("pruned", "repeated", "notices"), _list(_STRING)),
        skipped=_list(
            _object("reason", source=_STRING, file=_STRING, line=_nullable(_INTEGER), reason=_STRING)
        ),
    )
)
TASK = _json(
    _object(
        "id collection kind status",
        id=_INTEGER,
        collection=_STRING,
        kind=_STRING,
        status={"enum": ["enqueued", "processing", "succeeded", "failed", "canceled"]},
        progress=_nullable(_object("", stage=_STRING, done=_INTEGER, total=_INTEGER, losses=_OBJECT)),
        result=_nullable(_OBJECT),
        error=_nullable(_ERROR),
    )
)
