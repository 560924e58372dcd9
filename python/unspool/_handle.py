"""An open capture, as the objects that read it see it."""

from . import _core


class Handle:
    def __init__(self, path: str, core: _core.Capture, filtered: bool) -> None:
        self.path = path
        # Any amount of trace may lie between two elements that the selection admits.
        self.filtered = filtered
        self._core: _core.Capture | None = core

    @property
    def closed(self) -> bool:
        return self._core is None

    def close(self) -> None:
        """Work that is under way has its own reference, so nothing is freed beneath it."""
        self._core = None

    def core(self) -> _core.Capture:
        core = self._core
        if core is None:
            raise ValueError("the capture is closed")
        return core
