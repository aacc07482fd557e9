"""Video files as cameras and browsers write them, and the damage that they come to."""

import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

TICK = Fraction(1, 1000)
BITS, CELL = 12, 8


def numbered(number, width=96, height=64):
    """Noise that keeps packets large, under a strip from which `number_of` reads the number back."""
    image = np.random.default_rng(number).integers(0, 255, (height, width, 3), dtype=np.uint8)
    for bit in range(BITS):
        image[:16, bit * CELL : (bit + 1) * CELL] = 255 * (number >> bit & 1)
    return image


def number_of(image):
    return sum(1 << bit for bit in range(BITS) if image[2:12, bit * CELL + 2 : (bit + 1) * CELL - 2].mean() > 128)


def browser_seconds(length):
    """Stamps that are 50 to 83 ms apart."""
    steps = np.random.default_rng(0).integers(50, 84, round(length * 20))
    seconds = np.r_[0, np.cumsum(steps)] / 1000
    return seconds[seconds < length].tolist()


def film(name, images=20, rate=10, *, seconds=None, codec="libx264", format=None, tags=None, audio=0, **more):
    """`images` may be a count of `numbered` ones, and `seconds` are their stamps. `audio` is seconds of silence.

    `encoder` and `muxer` take FFmpeg's options.
    """
    images = [numbered(n + 1) for n in range(images)] if isinstance(images, int) else images
    tick = 1 / Fraction(rate) if seconds is None else TICK
    ticks = range(len(images)) if seconds is None else [round(second / TICK) for second in seconds]
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", format, container_options=more.get("muxer", {})) as container:
        container.metadata.update(tags or {})
        options = {"g": "10", "threads": "1"} | ({"x264-params": "scenecut=0"} if codec == "libx264" else {})
        stream = container.add_stream(codec, rate, options=options | more.get("encoder", {}))
        stream.height, stream.width = images[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.time_base = tick
        sound = container.add_stream("aac", 8000, layout="mono") if audio else None
        for image, pts in zip(images, ticks, strict=True):
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts = pts
            frame.time_base = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, audio * 8000), np.float32), "fltp", "mono")
            silence.sample_rate = 8000
            silence.pts = 0
            container.mux(sound.encode(silence) + sound.encode(None))
    return path


def browser_webm(name, images, seconds):
    """As MediaRecorder writes it: no length, and no rate but that of its clock."""
    options = {"encoder": {"deadline": "realtime", "b": "2M"}, "muxer": {"live": "1"}}
    path = film(name, images, 1000, seconds=seconds, codec="libvpx", **options)
    content = path.read_bytes()
    start = content.find(b"\x23\xe3\x83\x83", 0, 1000)  # DefaultDuration, of three bytes, becomes a Void element
    if start >= 0:
        path.write_bytes(content[:start] + b"\xec\x85" + bytes(5) + content[start + 7 :])
    return path


def packet_places(path):
    """The byte offset and the size of each frame's packet, in the order of showing."""
    with av.open(f"file:{path}") as container:
        packets = [(p.pts, p.pos, p.size) for p in container.demux(video=0) if p.size]
    return [(position, size) for _, position, size in sorted(packets)]


def zero(path, offset, count=512):
    with Path(path).open("r+b") as file:
        file.seek(offset)
        file.write(bytes(count))
    return path


def damage(path, frame):
    """Zero the start of the packet of the frame with that number."""
    position, size = packet_places(path)[frame - 1]
    return zero(path, position, min(size, 512))


def cut_short(path, frame):
    """End the file within the packet of the frame with that number."""
    position, size = packet_places(path)[frame - 1]
    os.truncate(path, position + size // 2)
    return path


def rotate(path, degrees):
    """Set an MP4's display matrix to a quarter or half turn, counterclockwise."""
    cos, sin = {90: (0, 1), 180: (-1, 0), 270: (0, -1)}[degrees]
    matrix = (np.array([cos, -sin, 0, sin, cos, 0, 0, 0, 2**14]) * 2**16).astype(">i4").tobytes()
    content = path.read_bytes()
    start = content.index(b"tkhd") + 44
    path.write_bytes(content[:start] + matrix + content[start + len(matrix) :])
    return path
