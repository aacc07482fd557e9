"""Arrays of any kind, and files as phones and cameras save them, to BGR."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps
from ultralytics.data.utils import IMG_FORMATS

from ..common.arrays import Pixels

_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}


def checked(image: Pixels | Image.Image) -> Pixels:
    """A grey, BGR or BGRA array of any type and layout as it is, or a PIL image as one."""
    if isinstance(image, Image.Image):
        if _is_deep(image):
            return np.asarray(image) if image.mode == "F" else np.asarray(image).clip(0, 65535).astype(np.uint16)
        return np.asarray(image.convert("RGB"))[..., ::-1]
    shape: tuple[int, ...] = getattr(image, "shape", ())
    channels = shape[2] if len(shape) == 3 else 1
    numbers = isinstance(image, np.ndarray) and image.dtype.kind in "buif"
    if not numbers or image.ndim not in (2, 3) or channels not in (1, 3, 4) or not image.size:
        raise ValueError(
            f"An image must be a PIL image or a grey, BGR or BGRA array with pixels in it, not a "
            f"{type(image).__name__} of shape {tuple(shape)}."
        )
    return image


def as_bgr(image: Pixels | Image.Image) -> Pixels:
    """All of an image as an 8-bit, 3-channel BGR array."""
    return _converted(array := checked(image), array)


def bgr_part(image: Pixels, rows: slice, columns: slice, detail: int) -> Pixels:
    """A part of a `checked` frame, in 8-bit BGR. One that needs converting is subsampled first, down to `detail`."""
    part = image[rows, columns]
    if image.dtype == np.uint8 and image.shape[2:] == (3,) and image.strides[1:] == (3, 1) and image.strides[0] > 0:
        return part
    step = max(max(part.shape[:2]) // detail, 1)
    down, across = (min(step, side) // 2 for side in part.shape[:2])
    return _converted(part[down::step, across::step], image[:: len(image) // 32 + 1, :: image.shape[1] // 32 + 1])


def _converted(image: Pixels, sample: Pixels) -> Pixels:
    """`sample` shows whether floats run up to 1 or to 255."""
    if image.dtype.kind == "u" and image.itemsize == 2:
        image = (image >> 8).astype(np.uint8)
    elif image.dtype != np.uint8:
        white = 1 if image.dtype.kind in "fb" and sample[np.isfinite(sample)].max(initial=0) <= 1 else 255
        finite = np.nan_to_num(image.astype(np.float32), copy=False, posinf=0, neginf=0)
        image = np.clip(finite * (255 / white), 0, 255).round().astype(np.uint8)
    channels = image.shape[2] if image.ndim == 3 else 1
    if channels == 3 and image.strides[2] != 1:  # a channel at a time is several times quicker
        return cv2.merge([np.ascontiguousarray(image[..., channel]) for channel in range(3)])
    return image if channels == 3 else cv2.cvtColor(image, _TO_BGR[channels])


def _is_deep(image: Image.Image) -> bool:
    """Grey of over 8 bits, which Pillow's own conversion clips to white."""
    return image.mode[0] in "IF"


def image_files(folder: Path) -> list[Path]:
    """A folder's images, without the hidden files that file managers leave beside them."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in files if path.suffix[1:].lower() in IMG_FORMATS and not path.name.startswith(".")]


def upright(image: Image.Image) -> Pixels:
    """Turned as its EXIF data says, with transparent parts grey."""
    turned = ImageOps.exif_transpose(image)
    if turned.has_transparency_data and not _is_deep(turned):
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
        raise ValueError(f"{path} can't be read as an image: {reason}. Use a JPEG, PNG or HEIC file.") from error
