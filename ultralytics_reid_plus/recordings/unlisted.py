"""Recognises results by their form, in a folder that has no list of them. Release 0.2.0 kept none."""

from __future__ import annotations

import csv
import re
from pathlib import Path, PureWindowsPath

from . import drawing

INTERRUPTED = "The run was interrupted, so this is only part of the footage."
_TABLES = {
    "tracks": "file,camera,frame,time,second,",
    "questions": "question,file_a,",
    "places": "id,name,class,camera,place,",
}
_HEADER = "visit,id,name,class,camera,first_frame,last_frame,start,end,seconds,file,first_second,last_file,last_second"
_BOX = re.compile(r"\d+,\d+(,-?\d+\.\d\d){4},-?\d+\.\d{3},-1,-1,-1\n")


def results(folder: Path, names: list[str]) -> list[Path]:
    """Looks at the boxes and videos that have one of `names`, or that of a file in the table of visits."""
    table = folder / "visits.csv"
    report = folder / "report.html"
    found = [report] if '<span id="count">' in _text(report) else []
    lines = _text(table).splitlines(keepends=True)
    if lines and lines[0].strip() == _HEADER:
        found.append(table)
        names = names + _names_of_files(lines)
    if not found:
        return []
    found += [folder / f"{name}.csv" for name, head in _TABLES.items() if _begins(folder / f"{name}.csv", head)]
    for name in dict.fromkeys(names):
        boxes = folder / f"{name}.txt"
        video = folder / f"{name}.mp4"
        if _has_our_boxes(boxes):
            found.append(boxes)
            if drawing.is_drawn(video, boxes):
                found.append(video)
    return found


def was_interrupted(folder: Path) -> bool:
    return (folder / ".first_pass" / "unfinished.json").exists() or INTERRUPTED in _text(folder / "report.html")


def _begins(path: Path, head: str) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(head)) == head


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""


def _names_of_files(lines: list[str]) -> list[str]:
    rows = csv.DictReader(lines, restval="")
    videos = {PureWindowsPath(row[key]) for row in rows for key in ("file", "last_file")}  # which takes either slash
    return [name for video in videos for name in (video.stem, f"{video.parent.name}_{video.stem}")]


def _has_our_boxes(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open(errors="replace") as lines:
        return all(map(_BOX.fullmatch, lines))
