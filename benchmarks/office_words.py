"""Which words LibreOffice prints of an Office file that its documents lack.

python -m benchmarks.office_words FOLDER...
"""

import re
import subprocess
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import pypdfium2

from indexer.readers.entry import ReadOptions
from indexer.readers.sources import read_path
from retrieval.documents.records import Notice, Record

_OFFICE = re.compile(r"\.(docx?|xls[xb]?|pptx?|f?od[tsp]|rtf)")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


def words(text: str) -> set[str]:
    return set(_WORD.findall(re.sub("[\ufffe\x02\xad]", "", unicodedata.normalize("NFKC", text).casefold())))


def texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        yield from (
            text for inner in (value.values() if isinstance(value, dict) else value) for text in texts(inner)
        )
    else:
        yield str(value)


def printed(path: Path, scratch: Path) -> set[str]:
    profile = f"-env:UserInstallation={(scratch / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", "--outdir", str(scratch), str(path)]
    subprocess.run(command, capture_output=True, timeout=300, check=False)
    if not (pdf := scratch / f"{path.stem}.pdf").exists():
        return set()
    pages = pypdfium2.PdfDocument(pdf.read_bytes())
    pdf.unlink()
    return words(" ".join(page.get_textpage().get_text_range() for page in pages))


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folders: tuple[Path, ...]) -> None:
    paths = sorted(path for folder in folders for path in folder.rglob("*") if _OFFICE.fullmatch(path.suffix))
    total = lacking = 0
    with tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            items, wanted = list(read_path(path, ReadOptions())), printed(path, Path(scratch))
            missing = wanted - words(" ".join(texts([item for item in items if isinstance(item, Record)])))
            total, lacking = total + len(wanted), lacking + len(missing)
            if missing:
                click.echo(f"{path.name}: {' '.join(sorted(missing))}")
                for remark in (item for item in items if not isinstance(item, Record)):
                    click.echo(f"    {remark.message if isinstance(remark, Notice) else remark.reason}")
    click.echo(f"{len(paths)} files print {total:,} distinct words, of which {lacking} are not found.")


if __name__ == "__main__":
    main()
