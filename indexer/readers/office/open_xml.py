"""DOCX and PPTX, read from their XML. Converters leave out comments, headers and footers."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from indexer.readers.documents.items import Extracted
from indexer.readers.entry import Unreadable
from indexer.readers.office.markup import Markup
from indexer.readers.office.numbers import WordNumbers
from indexer.readers.office.package import Package

_WORD_PARTS = ("document", "diagrams/drawing", "footnotes", "endnotes", "comments", "header", "footer")
_BESIDE_SLIDE = re.compile(r"ppt/(notesSlides/|comments/|diagrams/data|charts/chart).*\.xml")


def extract_docx(data: bytes, encoding: str | None) -> Extracted:
    with Package.of(data) as package:
        names = [name for part in _WORD_PARTS for name in package.named(rf"word/{part}\d*\.xml")]
        if not names:
            raise Unreadable("It is not a Word document.")
        roots, markup = list(map(package.xml, names)), Markup(WordNumbers(package).label)
        found = Extracted(_joined(markup, roots), _first_heading(roots[0]))
        # Word merges these files, in HTML or another format, into the text only when it opens the document.
        for chunk in roots[0].iterfind(".//{*}altChunk"):
            targets = package.related(names[0])
            if name := next((targets[id] for id in chunk.attrib.values() if id in targets), None):
                found.attachments.append((name, package.part(name)))
                names.append(name)
            else:
                found.gaps.append(
                    "Text that is stored in another format was not read. Open it in Word and save it."
                )
        return package.finish(found, markup, names)


def extract_pptx(data: bytes, encoding: str | None) -> Extracted:
    """Read each slide in its order, with its notes, comments, diagrams and charts."""
    with Package.of(data) as package:
        targets = package.related("ppt/presentation.xml")
        listed = package.xml("ppt/presentation.xml").iterfind(".//{*}sldId")
        slides = [targets[id] for slide in listed for id in slide.attrib.values() if id in targets]
        markup, texts, done = Markup(), [], {"ppt/presentation.xml"}
        for slide in dict.fromkeys([*slides, *package.named(r"ppt/slides/[^/]+\.xml")]):
            names = [slide, *filter(_BESIDE_SLIDE.match, package.related(slide).values())]
            texts.append(_joined(markup, map(package.xml, names)))
            done.update(names)
        text = "\n\n".join(filter(None, texts))
        sections = package.xml("ppt/presentation.xml").iterfind(".//{*}sectionLst/{*}section")
        markup.asides += [section.get("name", "") for section in sections]
        return package.finish(Extracted(text, text.partition("\n")[0][:200]), markup, done)


def _joined(markup: Markup, roots: Iterable[Element]) -> str:
    return "\n\n".join(dict.fromkeys(filter(None, map(markup.text, roots))))


def _first_heading(root: Element) -> str:
    for paragraph in root.findall("{*}body/{*}p")[:5]:
        style = paragraph.find("{*}pPr/{*}pStyle")
        if style is not None and {"Title", "Heading1"} & set(style.attrib.values()):
            return Markup().text(paragraph)
    return ""
