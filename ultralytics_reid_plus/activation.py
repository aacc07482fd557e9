"""Waits for Ultralytics' tracking module to be imported. Runs at Python's start, so it needs only `os` and `sys`."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

TARGET = "ultralytics.trackers.track"
SWITCH = "REIDPLUS_DISABLE"


def disabled() -> bool:
    return os.environ.get(SWITCH, "").strip().lower() not in ("", "0", "false", "no", "off")


def activate() -> None:
    """Register the tracker now if Ultralytics' trackers are loaded, or else as soon as they are."""
    if disabled():
        return
    if hasattr(sys.modules.get(TARGET), "TRACKER_MAP"):
        _register(sys.modules[TARGET])
    elif _WATCHER not in sys.meta_path:
        sys.meta_path.insert(0, _WATCHER)


def _register(module: "ModuleType") -> None:
    try:
        from .plugin.registration import register

        register(module)
    except Exception as error:  # a program that uses a stock tracker must go on
        import logging

        logging.getLogger("ultralytics").warning(f"reidplus: the plugin could not start and is off: {error!r}")


class _Watcher:
    """An import finder that lets the others find the target, and registers the tracker once the target has run."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != TARGET or disabled():
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next((spec for spec in specs if spec is not None), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_register(module: "ModuleType") -> None:
            execute(module)
            if module.__name__ == TARGET:  # zip and frozen applications use one loader for many modules
                _register(module)

        spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


_WATCHER = _Watcher()
