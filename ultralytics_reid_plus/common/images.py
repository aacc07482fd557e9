"""Arrays of any kind, and files as phones and cameras save them, to BGR."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps
from ultralytics.data.utils import IMG_FORMATS

from .arrays import Pixels

_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}


def as_bgr(image: Pixels | Image.Image) -> Pixels:
    """An 8-bit, 3-channel BGR array from a PIL image or from a grey, BGR or BGRA array."""
    if isinstance(image, Image.Image):
        return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)
    shape: tuple[int, ...] = getattr(image, "shape", ())
    channels = shape[2] if len(shape) == 3 else 1
    if not isinstance(image, np.ndarray) or image.ndim not in (2, 3) or channels not in (1, 3, 4) or not image.size:
        raise ValueError(
            f"An image must be a PIL image or a grey, BGR or BGRA array with pixels in it, not a "
            f"{type(image).__name__} of shape {tuple(shape)}."
        )
    if image.dtype != np.uint8:
        finite = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
        white = 65535 if image.dtype == np.uint16 else 1 if image.dtype.kind in "fb" and finite.max() <= 1 else 255
        image = np.clip(finite * (255 / white), 0, 255).round().astype(np.uint8)
    return image if channels == 3 else cv2.cvtColor(image, _TO_BGR[channels])


def image_files(folder: Path) -> list[Path]:
    """A folder's images, without the hidden files that file managers leave beside them."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in files if path.suffix[1:].lower() in IMG_FORMATS and not path.name.startswith(".")]


def upright(image: Image.Image) -> Pixels:
    """Turned as its EXIF data says, with transparent parts grey."""
    turned = ImageOps.exif_transpose(image)
    if turned.has_transparency_data:
        turned = Image.alpha_composite(Image.new("RGBA", turned.size, (114, 114, 114, 255)), turned.convert("RGBA"))
    return as_bgr(turned)


def read_image(path: Path) -> Pixels:
    try:
        with path.open("rb") as file, Image.open(file) as image:
            return upright(image)
    except Exception as error:
        if isinstance(error, Image.DecompressionBombError):
            raise ValueError(f"{path} has too many pixels. Shrink it. {error}") from error
        reason = (
            error.strerror if isinstance(error, OSError) and error.strerror else "it is damaged, or of another kind"
        )
        raise ValueError(f"{path} can't be read as an image: {reason}. Use a JPEG or PNG file.") from error
