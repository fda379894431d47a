"""Pictures, alone or inside a document. Their text is left to OCR."""

import io
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from indexer.readers.documents.items import Extracted, Scan

# A smaller picture in a document that has text is a logo or an icon.
_FEWEST_PIXELS = 100_000
_FEWEST_WORDS = 20


def extract(data: bytes, encoding: str | None) -> Extracted:
    picture = opened(data)
    count = picture.n_frames if picture.format == "TIFF" else 1
    return Extracted(pages=[""] * count if count > 1 else None, scans=[Scan(data, n) for n in range(count)])


def opened(data: bytes) -> Any:
    from PIL import Image, UnidentifiedImageError

    try:
        return Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP", "JPEG2000"))
    except UnidentifiedImageError:
        raise ValueError("it is no picture that OCR can read") from None


def frame(picture: Any, number: int) -> Any:
    """Return one page of a picture, upright, and on white where it is transparent."""
    from PIL import Image, ImageOps

    picture.seek(number)
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):
        return picture.convert("I").point(lambda shade: shade / 256).convert("L")
    if picture.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture


def add_pictures(found: Extracted, pictures: Iterable[bytes]) -> None:
    """Mark a document's pictures for OCR. If it has hardly any text of its own, they are its content."""
    words = len(found.text.split(None, _FEWEST_WORDS))
    for data in dict.fromkeys(pictures):
        with suppress(ValueError, OSError):
            if may_hold_words(data) or not words:
                found.scans.append(Scan(data, 0, needed=words < _FEWEST_WORDS))


def may_hold_words(data: bytes) -> bool:
    return is_large(*opened(data).size)


def is_large(width: int, height: int) -> bool:
    return width * height >= _FEWEST_PIXELS
