"""JSON columns, through orjson where it is exact. It cannot hold an integer past 64 bits."""

import json
import re
from typing import Any

import orjson

_LONG_NUMBER = re.compile(r"\d{19}")


def dumps(value: Any) -> str:
    return encoded(value).decode()


def encoded(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:
        return json.dumps(value, separators=(",", ":")).encode()


def loads(text: str | bytes) -> Any:
    if isinstance(text, bytes):  # As psycopg gives it.
        text = text.decode()
    if text == "{}":
        return {}
    if text == "[]":
        return []
    if not _LONG_NUMBER.search(text):
        try:
            return orjson.loads(text)
        except ValueError:
            pass
    return json.loads(text)
