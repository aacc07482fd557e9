"""Reading image files as phones and cameras save them."""

from __future__ import annotations

from pathlib import Path

from PIL import Image, ImageOps
from ultralytics.data.utils import IMG_FORMATS

from .appearance.crops import as_bgr
from .arrays import Pixels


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
