"""Writes the films of the README."""

from pathlib import Path

import numpy as np
from PIL import Image

SAMPLES = 6  # frames from which the colours are chosen
LAST_FRAME = 1500  # ms


def write_gif(name, frames, milliseconds, colours, method=None):
    """One palette serves all frames, so that what stands still is stored once."""
    sample = Image.fromarray(np.vstack(frames[:: len(frames) // SAMPLES]))
    palette = sample.quantize(colours, method)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in frames)
    path, times = Path(__file__).with_name(name), [milliseconds] * len(rest) + [LAST_FRAME]
    first.save(path, save_all=True, append_images=rest, duration=times, loop=0, optimize=True)
