"""Takes the captions, comments and camera's notes out of a picture's file, and leaves its pixels as they are encoded.

Pillow can only encode a picture anew, which would change the very faults that are being judged.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from PIL import ExifTags, Image

# The pixels, how to colour them, and the frames of an animation.
_PNG_CHUNKS = b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB iCCP cICP mDCV cLLI sBIT acTL fcTL fdAT".split()
_WEBP_CHUNKS = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ICCP", b"ANIM", b"ANMF")
_WEBP_TAG_FLAGS = 0b1100  # in VP8X: it has Exif, and XMP
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd8]")  # The others are part of the pixels' data, or have no length.
_JPEG_END, _JPEG_TAGS = b"\xff\xd9", {*range(0xE0, 0xF0), 0xFE}
_JPEG_COLOURS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_SVG_TAGS = ("title", "desc", "metadata")


def _png(data: bytes) -> Iterator[bytes]:
    yield data[: (at := 8)]
    while at < len(data):
        end = at + 12 + int.from_bytes(data[at : at + 4])
        if data[at + 4 : at + 8] in _PNG_CHUNKS:
            yield data[at:end]
        at = end


def _webp(data: bytes) -> Iterator[bytes]:
    at, body = 12, bytearray(b"WEBP")
    while at < len(data):
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        end = at + 8 + size + size % 2
        body += data[at:end] if data[at : at + 4] in _WEBP_CHUNKS else b""
        at = end
    if body[4:8] == b"VP8X":
        body[12] &= ~_WEBP_TAG_FLAGS
    yield b"RIFF" + len(body).to_bytes(4, "little") + body


def _jpeg(data: bytes, orientation: int) -> Iterator[bytes]:
    """What follows its end, such as a camera's preview, is dropped too."""
    yield data[: (at := 2)]
    if orientation != 1:
        (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
        yield b"\xff\xe1" + (len(segment := exif.tobytes()) + 2).to_bytes(2) + segment
    while (marker := _JPEG_MARKER.search(data, at)) and marker[0] != _JPEG_END:
        end = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        is_tag = marker[0][1] in _JPEG_TAGS and not data.startswith(_JPEG_COLOURS, marker.end() + 2)
        yield data[at : marker.start() if is_tag else end]
        at = end
    yield data[at : marker.end() if marker else None]


def untagged(source: Path, picture: Image.Image) -> bytes | None:
    """None if the file has tags that can't be taken out."""
    data = source.read_bytes()
    match picture.format:
        case "PNG":
            return b"".join(_png(data))
        case "WEBP":
            return b"".join(_webp(data))
        case "JPEG" | "MPO":
            return b"".join(_jpeg(data, picture.getexif().get(ExifTags.Base.Orientation, 1)))
    return data if picture.info.keys().isdisjoint({"comment", "exif", "xmp"}) else None


def _is_an_editors(name: str) -> bool:
    return name.startswith("{") and not name.startswith("{http://www.w3.org/")


def untagged_svg(source: Path) -> bytes:
    """A browser may show a title on hovering, and editors note the file's name."""
    try:
        drawing = ElementTree.fromstring(source.read_bytes())  # It passes over comments.
    except ElementTree.ParseError as error:
        raise ValueError(f"{source} can't be shown as a picture: {error}") from error
    for node in list(drawing.iter()):
        if _is_an_editors(node.tag) or node.tag.rpartition("}")[2] in _SVG_TAGS:
            node.text, node.attrib, node[:] = None, {}, []  # Taking it out would take the text that follows it too.
        node.attrib = {name: value for name, value in node.attrib.items() if not _is_an_editors(name)}
    return ElementTree.tostring(drawing)
