"""Reads scanned pages and pictures with Tesseract, a page to a process."""

import io
import os
import re
import shutil
import subprocess
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any

from indexer.processes import TimedOut, isolated
from indexer.readers.documents.items import Extracted, Scan, document_items
from indexer.readers.entry import Entry, Missing, Read, ReadOptions, may_pass, past_limit, reason_for
from indexer.readers.streams import tidy
from retrieval.settings import limits

_NOTHING = "OCR found no text there."
_WORD = re.compile(r"[^\W_]{2,}")


@dataclass
class Scanned:
    """A document that waits for OCR. It stands in the stream of items where the document belongs."""

    entry: Entry
    file_type: str
    data: bytes
    found: Extracted
    jobs: list[Future[str]] = field(default_factory=list)

    def start(self, pool: Executor) -> None:
        self.jobs = [pool.submit(_recognise, scan, self.entry.options) for scan in self.found.scans]

    def items(self) -> list[Read]:
        """Wait for every page, and return the document with a skip for each kind of failure."""
        failures: dict[tuple[str, bool], list[int]] = {}
        for scan, job in zip(self.found.scans, self.jobs, strict=True):
            if reason := self._take(scan, job):
                failures.setdefault((reason, scan.needed), []).append(scan.number + 1)
        for (reason, needed), numbers in failures.items():
            # A picture without words in a document that has text is no loss.
            if reason != _NOTHING or (needed and not self.found.text):
                (self.found.gaps if needed else self.found.notes).append(
                    f"{self._unread(numbers, needed)} {reason}"
                )
        return list(document_items(self.entry, self.file_type, self.data, self.found))

    def _take(self, scan: Scan, job: Future[str]) -> str:
        """Add a page's words to the document, or return why there are none."""
        found = self.found
        try:
            text = job.result()
        except Exception as error:
            found.retry |= may_pass(error)
            is_slow = isinstance(error, TimedOut)
            return (
                f"OCR took more seconds than {past_limit('ocr_seconds')}." if is_slow else reason_for(error)
            )
        own = found.text if found.pages is None else found.pages[scan.number]
        if not (added := _new_lines(text, own)):
            return _NOTHING
        found.metadata["ocr"] = True
        if found.pages is None:
            found.text = f"{own}\n\n{added}".strip()
        else:
            found.pages[scan.number] = (f"{own}\n{added}" if scan.box else f"{added}\n{own}").strip()
        return ""

    def _unread(self, numbers: list[int], needed: bool) -> str:
        numbers = sorted(set(numbers))
        if self.found.pages is not None:
            pages = f"page{'s' * (len(numbers) > 1)} {_ranges(numbers)} of {len(self.found.pages)}"
            return f"No text was read from {pages}." if needed else f"Some words on {pages} may be missing."
        return f"No text was read from {'the picture' if self.file_type == 'picture' else 'its pictures'}."


def _new_lines(text: str, own: str) -> str:
    """Keep the lines that hold a word which the page's own text, such as a stamp, does not."""
    known = set(_WORD.findall(own.casefold()))
    lines = text.splitlines()
    new = [line for line in lines if not known.issuperset(_WORD.findall(line.casefold()))]
    return "\n".join(new if known or not new else lines).strip()


def _ranges(numbers: list[int]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _recognise(scan: Scan, options: ReadOptions) -> str:
    if options.ocr == "never":
        raise Missing("OCR is off; add it again without --ocr never.")
    if not (program := shutil.which("tesseract")):
        raise Missing("OCR takes Tesseract: install it (apt install tesseract-ocr), and add the file again.")
    for language in set(options.ocr_language.split("+")) - set(installed := _languages(program)):
        # Tesseract itself would go on without it, if another language was named too.
        _languages.cache_clear()
        raise Missing(
            f"OCR has no data for {language!r}, only for {', '.join(installed)}. "
            f"Install it (apt install tesseract-ocr-{language.replace('_', '-')}), or change --ocr-language."
        )
    seconds = limits().ocr_seconds
    return isolated(_tesseract, program, scan, options.ocr_language, seconds, seconds=seconds + 30)


@lru_cache(maxsize=1)
def _languages(program: str) -> list[str]:
    listing = subprocess.run(
        [program, "--list-langs"], capture_output=True, text=True, timeout=60, check=False
    )
    return listing.stdout.splitlines()[1:]


def _tesseract(program: str, scan: Scan, language: str, seconds: int) -> str:
    """Run in a child, whose limit on memory Tesseract inherits."""
    from indexer.readers.documents import pdf

    picture = pdf.rendered(scan) if pdf.SIGNATURE.match(scan.data) else _frame(scan)
    if (shades := picture.getextrema())[0] == shades[1]:
        return ""
    picture.save(page := io.BytesIO(), "PPM")
    # Mode 1 turns a page that was scanned on its side or upside down.
    command = [program, "stdin", "stdout", "-l", language, "--psm", "1"]
    try:
        done = subprocess.run(
            command,
            input=page.getvalue(),
            capture_output=True,
            timeout=seconds,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise TimedOut from None
    if done.returncode:
        raise Missing(f"OCR failed: {' '.join(done.stderr.decode(errors='replace').split())[-200:]}")
    return tidy(done.stdout.decode(errors="replace")).strip()


def _frame(scan: Scan) -> Any:
    from indexer.readers.documents import pictures

    return pictures.frame(pictures.opened(scan.data), scan.number).convert("L")
