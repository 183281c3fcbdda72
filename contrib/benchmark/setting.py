"""What every measure is given."""

import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .browsing import BUILD_ARGUMENTS, IMAGE, Browsing
from .daemon import Daemon
from .processes import BenchError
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

    def daemon(self, spares: int = 8, **host: int) -> Daemon:
        """A new daemon with nothing in it. `host` has more keys of that section of its config."""
        return Daemon(self.build, self.images, Path(tempfile.mkdtemp(prefix="", dir=self.folder)), spares, host)

    def build_image(self, images: Path, *arguments: str) -> None:
        command = [str(self.build / "deskd-image-build"), f"--images-dir={images}", *arguments]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode != 0:
            raise BenchError(f"cannot build an image: {done.stderr}")

    @cached_property
    def browser_stock(self) -> Stock:
        self.build_image(self.images, *BUILD_ARGUMENTS)
        return Stock((self.images / IMAGE).resolve(), self.stock.libvirt)

    @cached_property
    def browsing(self) -> Browsing:
        return Browsing.prepare(self.daemon(), self.browser_stock)
