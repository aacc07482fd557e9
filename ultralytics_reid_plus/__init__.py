"""An Ultralytics tracker whose ids survive occlusions and exits.

Python imports this module at every start, through a `.pth` file, so it imports next to nothing, not even `typing`.
"""

from .activation import activate as _activate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .appearance.encoder import ReIDPlus
    from .gallery.api import Gallery
    from .plugin.botsort import BOTSORTReIDPlus
    from .profiling.profiler import PipelineProfiler
    from .recordings.api import track_recordings
    from .tracker.api import Tracker
    from .tracker.match_batch import match_batch

__all__ = ["BOTSORTReIDPlus", "Gallery", "PipelineProfiler", "ReIDPlus", "Tracker", "match_batch", "track_recordings"]

_HOMES = {
    "BOTSORTReIDPlus": "plugin.botsort",
    "Gallery": "gallery.api",
    "PipelineProfiler": "profiling.profiler",
    "ReIDPlus": "appearance.encoder",
    "Tracker": "tracker.api",
    "match_batch": "tracker.match_batch",
    "track_recordings": "recordings.api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)


_activate()
