"""JSON columns, through orjson where it is exact. It cannot hold an integer past 64 bits."""

import json
from typing import Any

import orjson

# Looking for a run of zeros is twenty times as fast as a regular expression for digits.
_TO_ZEROS, _LONG_NUMBER = bytes.maketrans(b"123456789", b"0" * 9), b"0" * 19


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
    if _LONG_NUMBER not in text.encode(errors="replace").translate(_TO_ZEROS):
        try:
            return orjson.loads(text)
        except ValueError:
            pass
    return json.loads(text)
