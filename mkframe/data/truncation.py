"""JPEG and PNG files that are cut short, as by a download or a copy that was interrupted.

Pillow's own check is switched off by a global setting, which many host programs change.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator

from PIL import Image

_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # but for the restart markers
_PNG_START, _PNG_END = b"\x89PNG", b"\0\0\0\0IEND\xaeB`\x82"
_PNG_BANDS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


def looks_sound(content: bytes) -> bool:
    """Whether it is a JPEG or PNG whose structure shows that it will decode, at far less cost."""
    if content.startswith(_JPEG_START):
        marker = _JPEG_MARKER.search(content, _first_scan(content) + 2)
        return marker is not None and marker[0] == _JPEG_END
    return (
        content.startswith(_PNG_START)
        and not is_cut_short(content)
        and all(
            zlib.crc32(kind + data).to_bytes(4) == checksum
            for _, kind, data, checksum in _png_chunks(content)
        )
    )


def closed(content: bytes) -> bytes:
    """A file that is cut short as a whole one, whose lost pixels are blank."""
    if content.startswith(_JPEG_START):
        return content + _JPEG_END
    head, rows, lacking = _png_parts(content)
    chunk = b"IDAT" + zlib.compress(rows + bytes(lacking), 0)
    return head + (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + _PNG_END


def is_cut_short(content: bytes) -> bool:
    """Whether its end marker is missing. Nothing is decoded."""
    if content.startswith(_JPEG_START):
        return content.rfind(_JPEG_END, _first_scan(content)) < 0
    return content.startswith(_PNG_START) and content.rfind(_PNG_END) < 0


def lacks_pixels(content: bytes) -> bool:
    """Whether a file that is cut short has lost more than its end marker."""
    if content.startswith(_PNG_START):
        return _png_parts(content)[2] > 0
    # If pixels are missing, they are decoded from whatever follows, or are left grey.
    scans = content.rstrip(b"\0").removesuffix(b"\xff")
    try:
        first, second = (
            Image.open(io.BytesIO(scans + filler + _JPEG_END)).convert("L")
            for filler in (b"", b"\x55" * 64)
        )
    except OSError:
        return True
    last_row = first.crop((0, first.height - 1, *first.size))
    return first != second or last_row.getextrema() == (128, 128)


def _first_scan(content: bytes) -> int:
    """Where the pixels start. A thumbnail before them has an end marker of its own."""
    place = 2
    while 0 <= (place := content.find(b"\xff", place)) < len(content) - 3:
        if content[place + 1] == 0xDA:
            return place
        has_length = content[place + 1] not in (0, 0xFF)
        place += 2 + int.from_bytes(content[place + 2 : place + 4]) if has_length else 1
    return len(content)


def _png_chunks(content: bytes) -> Iterator[tuple[int, bytes, bytes, bytes]]:
    """Each one's place, kind, data and checksum."""
    place = 8
    while place + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, place)
        end = place + 8 + length
        yield place, kind, content[place + 8 : end], content[end : end + 4]
        place = end + 4


def _png_parts(content: bytes) -> tuple[bytes, bytes, int]:
    """What precedes the pixels, the rows that are there, and how many of their bytes are not."""
    width, height, bits, colours, interlaced = struct.unpack_from(">IIBBxxB", content, 16)
    needed = height * (1 + (width * bits * _PNG_BANDS[colours] + 7) // 8)
    needed += 4 * height * interlaced  # at most: each pass starts its own rows
    chunks = {place: data for place, kind, data, _ in _png_chunks(content) if kind == b"IDAT"}
    stream = zlib.decompressobj()
    rows = stream.decompress(b"".join(chunks.values()), needed)
    return content[: min(chunks)], rows, 0 if stream.eof else needed - len(rows)
