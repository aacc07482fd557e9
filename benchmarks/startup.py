"""What the plugin adds to Python's start: the median of its import time, as `python -X importtime` reports it."""

import re
import statistics
import subprocess
import sys


def microseconds():
    report = subprocess.run([sys.executable, "-X", "importtime", "-I", "-c", "pass"], capture_output=True, text=True)
    return int(re.search(r"(\d+) \| +ultralytics_reid_plus$", report.stderr, flags=re.MULTILINE)[1])


if __name__ == "__main__":
    print(f"{statistics.median(microseconds() for _ in range(30)) / 1000:.2f} ms")
