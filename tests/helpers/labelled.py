"""Scripted scenes as MOTChallenge folders."""

from pathlib import Path

import cv2
from scenes import RETURN, draw, write_video


def sequence(folder, images=False, script=RETURN):
    rows = [(n, f) for n, figures in enumerate(script, 1) for f in figures]
    lines = [(f"{n},{f.who + 1},{f.row[0]},{f.row[1]},{f.width},{f.height}", f.score) for n, f in rows]
    for name in ("gt", "det"):
        Path(folder, name).mkdir(parents=True)
        text = "".join(f"{line}\n" if name == "gt" else f"{line},{score}\n" for line, score in lines)
        Path(folder, name, f"{name}.txt").write_text(text)
    if images:
        Path(folder, "img1").mkdir()
        Path(folder, "seqinfo.ini").write_bytes(b"\xef\xbb\xbf[Sequence]\r\nframeRate = 10\r\n")
        for number, figures in enumerate(script, 1):
            cv2.imwrite(f"{folder}/img1/{number}.PNG", draw(figures))
    else:
        write_video(script, f"{folder}/any.avi")
    return folder


def footage(name, script):
    """A video and its detections, made once."""
    if not Path(f"{name}.avi").exists():
        rows = ((n, f) for n, figures in enumerate(script, 1) for f in figures)
        lines = (f"{n},-1,{f.row[0]},{f.row[1]},{f.width},{f.height},{f.score},-1,-1,-1\n" for n, f in rows)
        Path(f"{name}.det").write_text("".join(lines))
        write_video(script, f"{name}.avi")
    return f"{name}.avi", f"{name}.det"
