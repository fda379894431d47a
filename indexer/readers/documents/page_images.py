"""Draws a page of a PDF or a picture for a screen. A browser then never opens the file itself."""

import io
from contextlib import closing
from typing import Any

from indexer.readers.documents import pdf, pictures
from indexer.readers.entry import Unreadable

_LONGEST_SIDE = 2200


def drawn(data: bytes, page: int) -> tuple[bytes, int]:
    """Return the page as a JPEG file, and the number of pages."""
    try:
        picture, count = _of_pdf(data, page) if pdf.SIGNATURE.match(data) else _of_picture(data, page)
        picture = picture.convert("RGB")
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        picture.save(written := io.BytesIO(), "JPEG", quality=88)
    except Unreadable:
        raise
    except Exception:
        # Decoders raise all manner of things on damaged input.
        raise Unreadable("The original is no PDF or picture that can be drawn. Download it.") from None
    return written.getvalue(), count


def _check(page: int, count: int) -> None:
    if not 1 <= page <= count:
        raise Unreadable(f"There is no page {page}. The last is {count}.")


def _of_pdf(data: bytes, page: int) -> tuple[Any, int]:
    import pypdfium2

    with closing(pypdfium2.PdfDocument(data)) as document:
        document.init_forms()
        _check(page, len(document))
        with closing(document[page - 1]) as own:
            return own.render(scale=_LONGEST_SIDE / max(own.get_size())).to_pil().copy(), len(document)


def _of_picture(data: bytes, page: int) -> tuple[Any, int]:
    picture = pictures.opened(data)
    count = picture.n_frames if picture.format == "TIFF" else 1
    _check(page, count)
    return pictures.frame(picture, page - 1), count
