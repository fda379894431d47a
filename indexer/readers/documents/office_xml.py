"""DOCX, PPTX and OpenDocument, read from their XML. Converters leave out comments, headers and footers."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, fromstring

from indexer.readers.charsets import tidy
from indexer.readers.containers.wrappers import ENCRYPTED, unwrapped
from indexer.readers.documents.items import Extracted
from indexer.readers.documents.pictures import add_pictures
from indexer.readers.entry import Unreadable, past_limit
from retrieval.settings import limits

_WORD_PARTS = ("document", "diagrams/drawing", "footnotes", "endnotes", "comments", "header", "footer")
_BREAKS = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
# Deleted and moved text, the second copy of a text box, and paragraph settings, whose tab stops are no tabs.
_UNSEEN = frozenset({"del", "moveFrom", "Fallback", "pPr"})
_OPEN_BREAKS = {"p": "\n", "h": "\n", "line-break": "\n", "tab": "\t", "s": " ", "title": "\n", "desc": "\n"}
_OPEN_UNSEEN = frozenset({"tracked-changes", "note-citation", "creator", "page-number", "binary-data"})
_EMBEDDED = re.compile(r"\w+/embeddings/[^/]+|Object \d+")
_PICTURE = re.compile(r"(?:\w+/)?(?:media|Pictures)/.+")


class Package(zipfile.ZipFile):
    """The zip file of an Office document, whose parts are read whole."""

    def part(self, name: str) -> bytes:
        if self.getinfo(name).file_size > limits().file_bytes:
            raise Unreadable(f"It expands to more bytes than {past_limit('file_bytes')}.")
        return self.read(name)

    def xml(self, name: str) -> Element:
        """Parse a part. One that is absent is an empty element."""
        return fromstring(self.part(name)) if name in self.NameToInfo else Element("")

    def named(self, pattern: str | re.Pattern[str]) -> list[str]:
        return sorted(name for name in self.namelist() if re.fullmatch(pattern, name) and name[-1] != "/")

    def related(self, name: str) -> dict[str, str]:
        """Map the ids by which a part refers to other parts to their names."""
        folder, own = posixpath.split(name)
        targets = {one.get("Id", ""): one.get("Target", "") for one in self.xml(f"{folder}/_rels/{own}.rels")}
        return {id: posixpath.normpath(posixpath.join(folder, to)).lstrip("/") for id, to in targets.items()}

    def embedded(self) -> list[tuple[str, bytes]]:
        return [unwrapped(posixpath.basename(name), self.part(name)) for name in self.named(_EMBEDDED)]

    def described(self, found: Extracted) -> Extracted:
        """Add the title, author and date, the embedded files and the pictures."""
        roots = [self.xml("docProps/core.xml"), *self.xml("meta.xml")]
        stated = {tag_of(element): (element.text or "").strip() for root in roots for element in root}
        date = (stated.get("created") or stated.get("creation-date", ""))[:10]
        metadata = {"author": stated.get("initial-creator") or stated.get("creator"), "date": date}
        found.metadata |= {key: value for key, value in metadata.items() if value}
        # Templates leave this title in every presentation.
        found.title = stated.get("title", "").removeprefix("PowerPoint Presentation") or found.title
        found.attachments = self.embedded()
        add_pictures(found, map(self.part, self.named(_PICTURE)))
        return found


def extract_docx(data: bytes, encoding: str | None) -> Extracted:
    with Package(io.BytesIO(data)) as package:
        roots = [package.xml(name) for part in _WORD_PARTS for name in package.named(rf"word/{part}\d*\.xml")]
        if not roots:
            raise Unreadable("It is not a Word document.")
        charts = map(package.xml, package.named(r"word/charts/chart\d*\.xml"))
        found = package.described(Extracted(text_of([*roots, *charts]), _first_heading(roots[0])))
        # Word merges these files, in HTML or another format, into the text only when it opens the document.
        targets = package.related("word/document.xml")
        for chunk in roots[0].iterfind(".//{*}altChunk"):
            if name := next((targets[id] for id in chunk.attrib.values() if id in targets), None):
                found.attachments.append((name, package.part(name)))
            else:
                found.gaps.append(
                    "Text that is stored in another format was not read. Open it in Word and save it."
                )
    return found


def extract_pptx(data: bytes, encoding: str | None) -> Extracted:
    """Read each slide in its order, with its notes, comments, diagrams and charts."""
    with Package(io.BytesIO(data)) as package:
        targets = package.related("ppt/presentation.xml")
        listed = package.xml("ppt/presentation.xml").iterfind(".//{*}sldId")
        slides = [targets[id] for slide in listed for id in slide.attrib.values() if id in targets]
        texts = []
        for slide in dict.fromkeys([*slides, *package.named(r"ppt/slides/[^/]+\.xml")]):
            beside = re.compile(r"ppt/(notesSlides/|comments/|diagrams/data|charts/chart).*\.xml")
            texts.append(
                text_of(map(package.xml, [slide, *filter(beside.match, package.related(slide).values())]))
            )
        text = "\n\n".join(filter(None, texts))
        return package.described(Extracted(text, text.partition("\n")[0][:200]))


def extract_open(data: bytes, encoding: str | None) -> Extracted:
    """Read an OpenDocument text, presentation or drawing, with the documents embedded in it."""
    with Package(io.BytesIO(data)) as package:
        if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
            raise Unreadable(ENCRYPTED)
        bodies = [package.xml(name) for name in ["content.xml", *package.named(r".+/content\.xml")]]
        masters = package.xml("styles.xml").iterfind(".//{*}master-page/*")
        margins = [part for part in masters if tag_of(part).startswith(("header", "footer"))]
        heading = bodies[0].find("{*}body/{*}text/{*}h")
        text = "\n\n".join(dict.fromkeys(filter(None, map(open_text, [*bodies, *margins]))))
        title = "" if heading is None else open_text(heading)
        return package.described(Extracted(text, title if text.startswith(title) else ""))


def tag_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def text_of(roots: Iterable[Element]) -> str:
    """Join the texts of Office Open XML parts, each once."""
    return "\n\n".join(dict.fromkeys(filter(None, (tidy("".join(_text(root))).strip() for root in roots))))


def _text(element: Element) -> Iterator[str]:
    for child in element:
        tag = tag_of(child)
        if tag == "t":
            yield child.text or ""
        elif tag in ("text", "strCache"):
            # A slide's comment and a chart's labels have no runs.
            yield " ".join(filter(str.strip, child.itertext())) + "\n"
        elif tag not in _UNSEEN:
            yield "\n" if tag == "txbxContent" else ""
            yield from _text(child)
            yield _BREAKS.get(tag, "")


def open_text(root: Element) -> str:
    """Return the text of an OpenDocument element."""
    return "\n".join(filter(None, map(str.strip, tidy("".join(_open_text(root, False))).split("\n"))))


def _open_text(element: Element, in_paragraph: bool) -> Iterator[str]:
    """Notes, comments and text boxes stand in the middle of a paragraph, and are moved behind it."""
    in_paragraph |= tag_of(element) in ("p", "h", "title", "desc")
    asides = []
    yield (element.text or "") if in_paragraph else ""
    for child in element:
        if (tag := tag_of(child)) in ("note", "annotation", "frame", "custom-shape") and in_paragraph:
            asides += ["\n", *_open_text(child, False)]
        elif tag not in _OPEN_UNSEEN:
            yield from _open_text(child, in_paragraph)
            yield _OPEN_BREAKS.get(tag, "")
        yield (child.tail or "") if in_paragraph else ""
    yield from asides


def _first_heading(root: Element) -> str:
    for paragraph in root.findall("{*}body/{*}p")[:5]:
        style = paragraph.find("{*}pPr/{*}pStyle")
        if style is not None and {"Title", "Heading1"} & set(style.attrib.values()):
            return "".join(_text(paragraph))
    return ""
