"""Bodies that many routes share, and those about the server itself."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, RootModel

from retrieval.documents import Json


class Reply(BaseModel):
    """A later version may add fields, so the schema allows others."""

    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


class Text(RootModel[str]):
    """A body in the text format that its media type names."""


class File(RootModel[bytes]):
    """A file's bytes."""


class Error(Reply):
    code: str
    message: str
    position: int | None = None
    """Of a mistake in a query, in code points."""


class Health(Reply):
    status: Literal["ok"]


class ApiDescription(Reply):
    openapi: str
    info: Json
    paths: Json
    components: Json


class Access(Reply):
    role: Literal["search", "read", "write", "admin"]
    collection: str | None
    name: str | None = None
    """The key's name, under which it judges."""
    filtered: bool = False
    """Whether it reaches only the documents that pass a filter."""
    expires_at: str | None = None


class Token(Reply):
    token: str
    """Send it as you would a key."""
    collection: str | None
    filter: Json
    expires_at: str


class TaskProgress(Reply):
    stage: str | None = None
    done: int | None = None
    total: int | None = None
    losses: dict[str, Any] | None = None


class Task(Reply):
    id: int
    collection: str
    kind: str
    status: Literal["enqueued", "processing", "succeeded", "failed", "canceled"]
    progress: TaskProgress | None
    result: Json | None
    error: Error | None
    attempts: int
    created_at: str
    finished_at: str | None


class Tasks(Reply):
    tasks: list[Task]
