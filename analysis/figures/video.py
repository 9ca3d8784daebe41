"""Frames with a caption, and their encoding as a video."""

import io
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from farreach.analysis.figures.canvas import INK
from farreach.core.task import Array

RATE = 12.5  # frames a second
_HEIGHT, _LEAST_WIDTH = 320, 400  # pixels, of each picture and of a frame
_GAP, _CAPTION = 8, 48


def frame(pictures: Sequence[Array], title: str, status: str) -> Array:
    """Pictures side by side at one height, above two lines of text."""
    tiles = []
    for picture in pictures:
        height, width, _ = picture.shape
        size = max(1, round(width * _HEIGHT / height)), _HEIGHT
        sharp = Image.Resampling.NEAREST if 2 * height <= _HEIGHT else Image.Resampling.BILINEAR
        tiles.append(Image.fromarray(picture).resize(size, sharp))
    used = sum(tile.width + _GAP for tile in tiles) - _GAP
    width = max(_LEAST_WIDTH, used + used % 2)  # H.264 needs even sides
    sheet, left = Image.new("RGB", (width, _HEIGHT + _CAPTION), "white"), (width - used) // 2
    for tile in tiles:
        sheet.paste(tile, (left, 0))
        left += tile.width + _GAP
    ImageDraw.Draw(sheet).text((_GAP, _HEIGHT + 6), f"{title}\n{status}", INK, _font())
    return np.asarray(sheet)


def gif(frames: Iterable[Array]) -> bytes:
    images = (Image.fromarray(each).quantize(method=Image.Quantize.FASTOCTREE) for each in frames)
    content = io.BytesIO()
    next(images).save(
        content, "GIF", save_all=True, append_images=images, duration=1000 / RATE, loop=0
    )
    return content.getvalue()


def mp4(frames: Iterable[Array]) -> bytes:
    import av

    content = io.BytesIO()
    with av.open(content, "w", "mp4") as container:
        stream = container.add_stream("h264", Fraction(RATE), {"preset": "veryfast"})
        for index, each in enumerate(frames):
            if not index:
                stream.height, stream.width, _ = each.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(each, "rgb24")))
        container.mux(stream.encode())
    return content.getvalue()


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(findfont("DejaVu Sans")), 14)
