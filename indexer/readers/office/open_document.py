"""OpenDocument texts, presentations and drawings, as zip files or as flat XML."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from indexer.readers.containers.wrappers import ENCRYPTED
from indexer.readers.documents.items import Extracted
from indexer.readers.entry import Unreadable
from indexer.readers.office.leftovers import set_aside, with_leftovers
from indexer.readers.office.markup import local
from indexer.readers.office.numbers import attribute, integer, numeral
from indexer.readers.office.package import Package
from indexer.readers.streams import tidy

_PARAGRAPHS = frozenset({"p", "h", "title", "desc", "header-decl", "footer-decl", "date-time-decl"})
_BREAKS = {"line-break": "\n", "tab": "\t", "s": " "} | dict.fromkeys(_PARAGRAPHS, "\n")
# Fields that only the printed page fills in, and what is read as a picture or a property.
_UNSEEN = frozenset({
    "note-citation", "page-number", "page-count", "sheet-name", "binary-data", "number", "meta", "settings", "scripts",
    "creator-initials", "sender-initials", "date-string", "styles", "automatic-styles", "change-info",
})  # fmt: skip
_ASIDES = frozenset({"note", "annotation", "frame", "custom-shape"})
_LABELS = {"a": ("href",), "text": ("current-value",), "textarea": ("current-value",), "button": ("label",)}
_PROMPTS = frozenset({"title", "outline", "subtitle", "notes", "page-number"})


def extract(data: bytes, encoding: str | None) -> Extracted:
    with Package.of(data) as package:
        check_open(package)
        content, styles = package.xml("content.xml"), package.xml("styles.xml")
        walk = OpenText.numbered_by([styles, content])
        text = "\n".join(map(walk.text, content.iterfind("{*}body")))
        heading = content.find("{*}body/{*}text/{*}h")
        title = "" if heading is None else OpenText().text(heading)
        found = Extracted(text, title if title in text.partition("\n")[0] else "")
        walk.asides += (
            walk.text(part) for root in (styles, content) for part in root.iterfind("{*}master-styles")
        )
        return walk.finish(found, package)


def check_open(package: Package) -> None:
    if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
        raise Unreadable(ENCRYPTED)


@dataclass
class OpenText:
    """Walks OpenDocument elements, and keeps what does not stand in the flow of their text."""

    lists: dict[str, dict[int, Element]] = field(default_factory=dict)
    """The rule of each level of each style of list. That of headings has no name."""
    asides: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    commenters: list[str] = field(default_factory=list)
    _counts: dict[str, dict[int, int]] = field(default_factory=dict)
    _open_lists: list[str] = field(default_factory=list)
    _in_master: bool = False

    @classmethod
    def numbered_by(cls, roots: Iterable[Element]) -> "OpenText":
        styles = (one for root in roots for group in root for one in group)
        return cls(
            {
                attribute(one, "name") * (local(one.tag) == "list-style"): {
                    integer(attribute(level, "level"), 1): level for level in one
                }
                for one in styles
                if local(one.tag) in ("list-style", "outline-style")
            }
        )

    def text(self, root: Element) -> str:
        parts: list[str] = []
        self._in_master = local(root.tag) == "master-styles"
        self._walk(root, parts)
        return "\n".join(filter(None, map(str.strip, tidy("".join(parts)).split("\n"))))

    def finish(self, found: Extracted, package: Package) -> Extracted:
        """Add the documents and charts that are embedded in the package, and all that was set aside."""
        embedded = [self.text(package.xml(name)) for name in package.named(r".+/content\.xml")]
        found.text = with_leftovers(found.text, [*embedded, *self.asides])
        set_aside(found, self.deleted, comment_authors=self.commenters)
        return package.described(found)

    def _walk(self, element: Element, parts: list[str], behind: list[str] | None = None) -> None:
        """Notes, comments and text boxes stand in the middle of a paragraph, and are moved behind it."""
        starts = local(element.tag) in _PARAGRAPHS or local(element.tag) == "mi"
        behind = [] if starts else behind
        in_paragraph = behind is not None
        parts.append((element.text or "") if in_paragraph else "")
        for child in element:
            tag = local(child.tag)
            self.asides += (attribute(child, name) for name in _LABELS.get(tag, ()))
            if tag == "creator":
                self.commenters.append(child.text or "")
            elif tag == "tracked-changes":
                self.deleted += (OpenText().text(one) for one in child.iterfind(".//{*}deletion"))
            elif tag == "ruby-text":
                self.asides.append("".join(child.itertext()))
            elif tag in _ASIDES and behind is not None:
                behind.append("\n")
                self._walk(child, behind)
            elif tag == "list":
                self._list(child, parts)
            elif tag not in _UNSEEN and not (self._in_master and attribute(child, "class") in _PROMPTS):
                if tag == "h" and not self._open_lists and attribute(child, "is-list-header") != "true":
                    parts.append(self._number("", integer(attribute(child, "outline-level"), 1), child))
                self._walk(child, parts, behind)
                parts.append(_BREAKS.get(tag, ""))
            parts.append((child.tail or "") if in_paragraph else "")
        parts += behind if starts and behind else ()

    def _list(self, element: Element, parts: list[str]) -> None:
        style = self._open_lists[0] if self._open_lists else attribute(element, "style-name", "none")
        goes_on = attribute(element, "continue-numbering") == "true" or attribute(element, "continue-list")
        if not self._open_lists and not goes_on:
            self._counts.pop(style, None)
        self._open_lists.append(style)
        for item in element:
            # An item that only holds a deeper list shows no number.
            if local(item.tag) == "list-item" and len(item) and local(item[0].tag) != "list":
                parts.append(self._number(style, len(self._open_lists), item))
            self._walk(item, parts)
        self._open_lists.pop()

    def _number(self, style: str, depth: int, item: Element) -> str:
        levels = self.lists.get(style, {})
        starts = {at: integer(attribute(level, "start-value"), 1) for at, level in levels.items()}
        counts = {at: count for at, count in self._counts.get(style, {}).items() if at <= depth}
        counts = {at: start for at, start in starts.items() if at < depth} | counts
        counts[depth] = integer(
            attribute(item, "start-value"), counts.get(depth, starts.get(depth, 1) - 1) + 1
        )
        self._counts[style], level = counts, levels.get(depth)
        if not attribute(level, "num-format"):
            return ""
        shown = sorted(at for at in counts if at > depth - integer(attribute(level, "display-levels"), 1))
        number = ".".join(
            filter(None, (numeral(counts[at], attribute(levels.get(at), "num-format")) for at in shown))
        )
        return f"{attribute(level, 'num-prefix')}{number}{attribute(level, 'num-suffix')} "
