"""The user's own picture as a watermark."""

import struct
import warnings
from pathlib import Path

import numpy as np

from voxveil._util.extras import needs_extra
from voxveil.errors import InvalidInputError, TooLargeError
from voxveil.research.fmpm_caes.caes.blocks import WATERMARK_SIDE, Bytes

with needs_extra("research"):
    from PIL import Image, ImageOps

MAX_PIXELS = 64_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "ICO")


def read_watermark(path: Path) -> Bytes:
    """The picture at 32×32, with a one wherever it is darker than its own mean."""
    too_large = TooLargeError(f"{path} has more than {MAX_PIXELS // 10**6} million pixels.")
    try:
        # Pillow warns of odd metadata, and of sizes that are refused here anyway.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            ImageOps.exif_transpose(image, in_place=True)
            grey = _as_grey(image)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError, TypeError, EOFError, struct.error) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or not {', '.join(_FORMATS)}"
        raise InvalidInputError(f"Cannot read the picture {path}: {cause}.") from error
    levels = np.asarray(grey.resize((WATERMARK_SIDE, WATERMARK_SIDE), Image.Resampling.BOX))
    if levels.min() == levels.max():
        raise InvalidInputError(f"{path} is all one shade at 32×32, so it would mark nothing.")
    dark: Bytes = (levels < levels.mean()).astype(np.uint8)
    return dark


def _as_grey(image: Image.Image) -> Image.Image:
    """Transparent parts count as white, as they look on a page."""
    if not image.has_transparency_data:
        return image.convert("F")
    page, marks = Image.new("L", image.size, "white"), image.convert("LA")
    page.paste(marks.getchannel("L"), mask=marks.getchannel("A"))
    return page.convert("F")
