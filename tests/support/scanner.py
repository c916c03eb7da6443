"""Reads an image as a scanner would, with a decoder that shares nothing with the product."""

import io

import resvg_py
import zxingcpp
from PIL import Image


def scan(content: bytes) -> tuple[str, str]:
    """The kind and the text of the one symbol in an SVG or PNG image."""
    if not content.startswith(b"\x89PNG"):
        content = bytes(resvg_py.svg_to_bytes(svg_string=content.decode(), skip_system_fonts=True))
    (symbol,) = zxingcpp.read_barcodes(Image.open(io.BytesIO(content)).convert("L"))
    return {"QRCode": "qr", "Code128": "code128"}[symbol.format.name], symbol.text
