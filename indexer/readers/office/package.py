"""The zip file of an Office document: its parts, its properties, and whatever text its reader left over."""

import base64
import io
import posixpath
import re
import zipfile
from collections.abc import Collection, Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError, fromstring, tostring

from indexer.readers.containers.wrappers import unwrapped
from indexer.readers.documents.items import Extracted
from indexer.readers.documents.pictures import add_pictures
from indexer.readers.documents.xml import parsed
from indexer.readers.entry import Unreadable, past_limit
from indexer.readers.office.leftovers import set_aside, with_leftovers
from indexer.readers.office.markup import Markup, local
from indexer.readers.office.numbers import attribute
from indexer.readers.office.properties import describe
from retrieval.settings import limits

_EMBEDDED = re.compile(r"\w+/embeddings/[^/]+|Object \d+")
_PICTURE = re.compile(r"(?:\w+/)?(?:media|Pictures)/.+")
# Parts that hold only settings, and those that are read as properties or as cells.
_WORDLESS = re.compile(
    r"(?:.*/)?(?:\[Content_Types\]|theme\w*|\w*[sS]tyles?\w*|\w*[sS]ettings|fontTable|numbering|\w+Props\d*|people"
    r"|colors\d*|diagrams/layout\d*|calcChain|sharedStrings|metadata|connections|externalLink\d*|pivotCache\w*"
    r"|commentsIds|commentsExten\w+|activeX\d*|webextension\d*|taskpanes|_xmlsignatures/\w+|docProps/\w+)\.xml"
)
_TEMPLATE = re.compile(r"ppt/\w+(?:Masters|Layouts)/")
_CACHED_BYTES = 100_000


class Package(zipfile.ZipFile):
    """Its parts are read whole."""

    @classmethod
    def of(cls, data: bytes) -> "Package":
        return cls(io.BytesIO(zipped(data)))

    def part(self, name: str) -> bytes:
        if self.getinfo(name).file_size > limits().file_bytes:
            raise Unreadable(f"It expands to more bytes than {past_limit('file_bytes')}.")
        return self.read(name)

    def optional(self, name: str) -> bytes:
        return self.part(name) if name in self.NameToInfo else b""

    def xml(self, name: str) -> Element:
        """Parse a part. One that is absent is an empty element."""
        return fromstring(self.part(name)) if name in self.NameToInfo else Element("")

    def named(self, pattern: str | re.Pattern[str]) -> list[str]:
        matches = filter(re.compile(pattern).fullmatch, self.NameToInfo)
        return sorted(name for name in matches if name[-1] != "/")

    def related(self, name: str) -> dict[str, str]:
        """Map the ids by which a part refers to other parts to their names, and those of its links to addresses."""
        folder, own = posixpath.split(name)
        return {
            one.get("Id", ""): one.get("Target", "")
            if one.get("TargetMode") == "External"
            else posixpath.normpath(posixpath.join(folder, one.get("Target", ""))).lstrip("/")
            for one in self.xml(f"{folder}/_rels/{own}.rels")
        }

    def embedded(self) -> list[tuple[str, bytes]]:
        return [unwrapped(posixpath.basename(name), self.part(name)) for name in self.named(_EMBEDDED)]

    def pictures(self) -> Iterator[bytes]:
        return map(self.part, self.named(_PICTURE))

    def finish(self, found: Extracted, markup: Markup, done: Collection[str]) -> Extracted:
        """Add the text of every part that is not `done`, the properties, the embedded files and the pictures."""
        rest = []
        for name in self.named(r".+\.(?:xml|vml|rels)"):
            if name.endswith(".rels"):
                rest += [] if name in done else self._links(name)
            elif name not in done and not _WORDLESS.fullmatch(name):
                try:
                    rest += self._text(name, markup)
                except ParseError:
                    # Old drawings are often not well-formed, and repeat what other parts say.
                    found.notes += [f"Left out: its part {name}, which is damaged."] * (name[-3:] != "vml")
        found.text = with_leftovers(found.text, [*markup.asides, *rest])
        set_aside(found, markup.deleted, comment_authors=markup.commenters, revision_authors=markup.editors)
        return self.described(found)

    def described(self, found: Extracted) -> Extracted:
        roots = [self.xml("docProps/core.xml"), self.xml("docProps/app.xml"), *self.xml("meta.xml")]
        stated = [element for root in roots for element in root]
        custom = [
            *self.xml("docProps/custom.xml"),
            *(one for one in stated if local(one.tag) == "user-defined"),
        ]
        describe(
            found,
            ((local(one.tag), "".join(one.itertext())) for one in stated),
            ((attribute(one, "name", local(one.tag)), "".join(one.itertext())) for one in custom),
        )
        found.attachments += self.embedded()
        add_pictures(found, self.pictures())
        return found

    def _text(self, name: str, markup: Markup) -> list[str]:
        data = self.part(name)
        if _TEMPLATE.match(name):
            return (_template_text if len(data) < _CACHED_BYTES else _template_text.__wrapped__)(data)
        return [markup.text(fromstring(data))]

    def _links(self, name: str) -> list[str]:
        if b"/hyperlink" not in (data := self.part(name)):
            return []
        return [
            one.get("Target", "") for one in fromstring(data) if one.get("Type", "").endswith("/hyperlink")
        ]


# Presentations from one template have the same dozen layouts, which are most of their bytes.
@lru_cache(maxsize=64)
def _template_text(data: bytes) -> list[str]:
    markup = Markup(is_template=True)
    return [markup.text(fromstring(data)), *markup.asides]


def zipped(data: bytes) -> bytes:
    """Return an Office file as a zip file, if it was saved as one XML file, so that one reader serves both forms."""
    if data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in _flat_parts(parsed(data)):
            archive.writestr(name, content)
    return buffer.getvalue()


def _flat_parts(root: Element) -> Iterator[tuple[str, bytes | str]]:
    if local(root.tag) == "package":
        for part in root.iterfind("{*}part"):
            inner = part.find("{*}xmlData/*")
            content = (
                base64.b64decode(part.findtext("{*}binaryData", "")) if inner is None else tostring(inner)
            )
            yield attribute(part, "name").lstrip("/"), content
        return
    is_word = local(root.tag) == "wordDocument"
    yield "word/document.xml" if is_word else "content.xml", tostring(root)
    names = {"DocumentProperties": "docProps/core.xml", "CustomDocumentProperties": "docProps/custom.xml"}
    for child in root:
        if local(child.tag) == "meta":
            yield "meta.xml", b"<meta>%s</meta>" % tostring(child)
        elif local(child.tag) in names:
            yield names[local(child.tag)], tostring(child)
    for number, picture in enumerate(
        root.iterfind(".//{*}binData" if is_word else ".//{*}image/{*}binary-data")
    ):
        yield f"media/{number}", base64.b64decode(picture.text or "")
