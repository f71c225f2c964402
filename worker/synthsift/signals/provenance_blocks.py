"""Finds a file's metadata by stepping over its structure. Pixels are never read."""

import mmap
import struct
import zlib
from collections.abc import Iterator
from typing import Literal, NamedTuple

MAX_BLOCK = 4 << 20
"""Longer metadata is cut short, compressed or not."""
MAX_PARTS = 200_000
WINDOW = 256 << 10
C2PA_BOX = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
XMP_BOX = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")


class Block(NamedTuple):
    kind: Literal["c2pa", "xmp", "exif", "text"]
    data: bytes = b""
    name: str = ""
    """The keyword of a text, or the file's media type for C2PA."""


def blocks(file: mmap.mmap) -> Iterator[Block]:
    head = file[:12]
    if head.startswith(b"\xff\xd8"):
        return _jpeg(file)
    if head.startswith(b"\x89PNG"):
        return _png(file)
    if head.startswith(b"RIFF"):
        return _riff(file)
    if head.startswith((b"II", b"MM")):
        return _tiff(file)
    if head.startswith(b"GIF"):
        return _gif(file)
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        return _boxes(file)
    return iter(())


def _jpeg(file: mmap.mmap) -> Iterator[Block]:
    at = 2
    for _ in range(MAX_PARTS):
        at = file.find(b"\xff", at)
        if at < 0 or file[at + 1] == 0xDA:
            return
        marker, size = struct.unpack_from(">xBH", file, at)
        if marker in (0x00, 0xFF):
            at += 1
            continue
        body = file[at + 4 : at + 2 + size]
        if marker == 0xE1:
            yield Block("exif" if body.startswith(b"Exif") else "xmp", body)
        elif marker == 0xEB and b"c2pa" in body[:64]:
            yield Block("c2pa", name="image/jpeg")
        elif marker == 0xFE:
            yield Block("text", body, "comment")
        at += 2 + size


def _png(file: mmap.mmap) -> Iterator[Block]:
    at = 8
    for _ in range(MAX_PARTS):
        size, name = struct.unpack_from(">I4s", file, at)
        if name == b"IEND":
            return
        if name == b"caBX":
            yield Block("c2pa", name="image/png")
        elif name in (b"eXIf", b"tEXt", b"zTXt", b"iTXt"):
            body = file[at + 8 : at + 8 + min(size, MAX_BLOCK)]
            yield Block("exif", body) if name == b"eXIf" else _png_text(name, body)
        at += size + 12


def _png_text(chunk: bytes, body: bytes) -> Block:
    keyword, _, text = body.partition(b"\0")
    packed = chunk == b"zTXt" or (chunk == b"iTXt" and text[:1] == b"\1")
    if chunk != b"tEXt":
        text = text[1:] if chunk == b"zTXt" else text[2:].split(b"\0", 2)[-1]
    try:
        text = zlib.decompressobj().decompress(text, MAX_BLOCK) if packed else text
    except zlib.error:
        text = b""
    return Block("xmp" if keyword == b"XML:com.adobe.xmp" else "text", text, keyword.decode("latin-1"))


def _riff(file: mmap.mmap) -> Iterator[Block]:
    at = 12
    for _ in range(MAX_PARTS):
        if at + 8 > len(file):
            return
        name, size = struct.unpack_from("<4sI", file, at)
        if name == b"C2PA":
            yield Block("c2pa", name="image/webp" if file[8:12] == b"WEBP" else "video/avi")
        elif name in (b"EXIF", b"XMP ", b"_PMX"):
            yield Block("exif" if name == b"EXIF" else "xmp", file[at + 8 : at + 8 + min(size, MAX_BLOCK)])
        at += 8 + size + size % 2


def _tiff(file: mmap.mmap) -> Iterator[Block]:
    from PIL import Image

    tags = Image.Exif()
    tags.load_from_fp(file)  # type: ignore[arg-type]
    if 0xCD41 in tags:
        yield Block("c2pa", name="image/tiff")
    if isinstance(xmp := tags.get(700), bytes):
        yield Block("xmp", xmp)


def _gif(file: mmap.mmap) -> Iterator[Block]:
    if file.find(b"\x21\xff\x0bC2PA_GIF", 0, WINDOW) >= 0:
        yield Block("c2pa", name="image/gif")
    yield from _near_the_ends(file)


def _boxes(file: mmap.mmap) -> Iterator[Block]:
    yield from _near_the_ends(file)
    at = 0
    for _ in range(MAX_PARTS):
        if at + 24 > len(file):
            return
        size, name, uuid = struct.unpack_from(">I4s16s", file, at)
        if size == 1:
            size = int.from_bytes(uuid[:8])
        if (name, uuid) == (b"uuid", C2PA_BOX):
            yield Block("c2pa", name="video/mp4")
        elif (name, uuid) == (b"uuid", XMP_BOX):
            yield Block("xmp", file[at + 24 : at + min(size, MAX_BLOCK)])
        if size < 8:
            return
        at += size


def _near_the_ends(file: mmap.mmap) -> Iterator[Block]:
    """Where writers put metadata in formats that let it go anywhere."""
    for start, end in (0, WINDOW), (max(len(file) - WINDOW, WINDOW), len(file)):
        while (start := file.find(b"<rdf:RDF", start, end)) >= 0:
            close = file.find(b"</rdf:RDF>", start, start + MAX_BLOCK)
            if close < 0:
                break
            yield Block("xmp", file[start : close + 10])
            start = close
