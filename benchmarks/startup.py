"""What the plugin adds to a start: its import, as `python -X importtime` reports it, and loading the compiled code."""

import re
import statistics
import subprocess
import sys


def microseconds():
    report = subprocess.run([sys.executable, "-X", "importtime", "-I", "-c", "pass"], capture_output=True, text=True)
    return int(re.search(r"(\d+) \| +ultralytics_reid_plus$", report.stderr, flags=re.MULTILINE)[1])


def loading_seconds():
    code = "import time; from ultralytics_reid_plus.tracker.pipeline import rehearse;"
    code += "start = time.time(); rehearse(); print(time.time() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1])


if __name__ == "__main__":
    print(f"compiled code: {statistics.median(loading_seconds() for _ in range(5)):.2f} s")
    print(f"{statistics.median(microseconds() for _ in range(30)) / 1000:.2f} ms")
