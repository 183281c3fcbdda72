"""What every measure is given."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from .daemon import Daemon
from .stock import Stock


@dataclass
class Setting:
    build: Path
    images: Path
    folder: Path
    stock: Stock
    repeats: int | None

    def rounds(self, usual: int) -> range:
        return range(self.repeats or usual)

    def daemon(self, spares: int = 8) -> Daemon:
        """A new daemon with nothing in it."""
        return Daemon(self.build, self.images, Path(tempfile.mkdtemp(prefix="", dir=self.folder)), spares)
