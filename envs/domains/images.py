"""Users' image files as square frames."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from farreach.core.errors import InputError
from farreach.core.task import Array

FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
MAX_PIXELS = 64_000_000  # in all frames together
MAX_FRAMES = 300


def decode(content: bytes, name: str, behind: tuple[int, ...], size: int) -> Array:
    """uint8 (frames, size, size, 3): upright, cropped about the centre and laid over `behind`."""
    try:
        # Pillow warns of a size that `MAX_PIXELS` refuses anyway.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(content), formats=FORMATS)
        # A camera's JPEG or a TIFF may hold further pictures, which are no animation.
        frames = getattr(image, "n_frames", 1) if image.format in ("GIF", "PNG", "WEBP") else 1
        if frames > MAX_FRAMES or frames * image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft("RGB", (size, size))  # a JPEG then decodes at a fraction of its size
        sequence = ImageSequence.Iterator(image)
        return np.stack([_square(sequence[index], behind, size) for index in range(frames)])
    except Image.DecompressionBombError:
        raise InputError(
            f"The image {name!r} is over the limit of {MAX_FRAMES} frames, or of "
            f"{MAX_PIXELS // 10**6} million pixels in all. Scale it down: {size}×{size} is enough."
        ) from None
    except (OSError, ValueError, SyntaxError, IndexError):
        raise InputError(
            f"The image {name!r} is damaged or of an unknown kind. "
            f"Save it as one of {', '.join(FORMATS)}."
        ) from None


def _square(frame: Image.Image, behind: tuple[int, ...], size: int) -> Array:
    upright = ImageOps.exif_transpose(frame)
    if upright.mode.startswith("I;16"):  # `convert` would clip it to white
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    fitted = ImageOps.fit(upright.convert("RGBA"), (size, size))
    return np.asarray(Image.alpha_composite(Image.new("RGBA", fitted.size, behind), fitted))[
        ..., :3
    ]
