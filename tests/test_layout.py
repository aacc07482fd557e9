"""The rules by which a newcomer finds a file."""

import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = sorted(ROOT.glob("ultralytics_reid_plus/**/*.py"))


def test_no_folder_has_over_twelve_files():
    files = [*SOURCES, *ROOT.glob("tests/**/*.py"), *ROOT.glob("ultralytics_reid_plus/**/templates/**/*.*")]
    counts = Counter(file.parent for file in files if file.name != "__init__.py")
    assert {folder: count for folder, count in counts.items() if count > 12} == {}


def test_no_two_classes_share_a_name():
    nodes = (node for file in SOURCES for node in ast.walk(ast.parse(file.read_bytes())))
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_a_gallerys_sql_is_all_in_its_store():
    with_sql = {
        file.parent.name for file in SOURCES if re.search(r"(FROM|INTO|UPDATE) reidplus_", file.read_text("utf-8"))
    }
    assert with_sql == {"store"}
