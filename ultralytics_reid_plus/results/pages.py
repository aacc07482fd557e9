"""What the self-contained HTML pages share."""

from __future__ import annotations

import base64
import hashlib
from datetime import datetime, tzinfo
from html import escape

_STYLE = """
:root { color-scheme: light dark; --line: #8884; --soft: #888; --mark: #2f7bd9; --warn: #d9822f; }
body { font: 15px/1.4 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin: 0; } h2 { font-size: 1.05rem; margin: 0; } h2, p, code { overflow-wrap: anywhere; } p { margin: .15rem 0; }
.soft, .axis, figcaption { color: var(--soft); font-size: .85rem; }
article { padding: .6rem 0; border-top: 1px solid var(--line); }
figure { margin: 0; } .row { display: flex; flex-wrap: wrap; gap: .4rem; margin: .3rem 0; }
img, .blank { width: 5rem; height: 6rem; object-fit: contain; background: var(--line); border-radius: .3rem; }
.camera { display: grid; grid-template-columns: 8rem 1fr; gap: .5rem; align-items: center; margin: .2rem 0; }
.camera span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; font-size: .85rem; }
.line { position: relative; height: .9rem; background: var(--line); border-radius: .2rem; }
.line i { position: absolute; height: 100%; min-width: 3px; background: var(--mark); border-radius: .2rem; }
.axis { position: sticky; top: 0; z-index: 1; padding: .6rem 0 .3rem 8.5rem; background: Canvas; }
.axis, .ends { display: flex; justify-content: space-between; gap: 1rem; }
"""


def document(title: str, body: str, style: str = "", script: str = "") -> str:
    """The page can load nothing, and run nothing but `script`."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    if script:
        policy += f"; script-src 'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
        body += f"<script>{script}</script>"
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{escape(title)}</title>
<style>{_STYLE}{style}</style>
<h1>{escape(title)}</h1>
{body}
</html>
"""


def picture(jpeg: bytes | None, text: str) -> str:
    if not jpeg:
        return '<div class="blank"></div>'
    return f'<img src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" alt="{escape(text)}">'


def timeline(camera: str, marks: list[tuple[float, float, str]], start: float, end: float) -> str:
    """A camera's line from `start` to `end`, with a bar for each span and its text."""
    scale, bars = 99.5 / max(end - start, 1e-3), ""
    for first, last, text in marks:
        place = f"left:{scale * (first - start):.2f}%;width:{scale * (last - first):.2f}%"
        bars += f'<i style="{place}" title="{escape(text)}"></i>'
    label = f'<span title="{escape(camera)}">{escape(camera)}</span>'
    return f'<div class="camera">{label}<div class="line">{bars}</div></div>'


def axis(start: str, end: str) -> str:
    return f'<div class="axis"><span>{start}</span><span>{end}</span></div>'


def local_time(seconds: float | None, zone: tzinfo | None = None) -> str:
    return "" if seconds is None else datetime.fromtimestamp(seconds, zone).strftime("%Y-%m-%d %H:%M:%S")


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="milliseconds")
