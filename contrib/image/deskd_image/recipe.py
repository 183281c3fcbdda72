"""The command line, checked."""

import argparse
import codecs
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from .report import UsageError

NAME_RULE = 'use a lower-case letter or digit, then up to 62 of those or "._-"'


@dataclass(frozen=True)
class Copy:
    source: Path
    target: str  # absolute, or from "~"


@dataclass(frozen=True)
class Setup:
    path: str
    text: bytes


@dataclass(frozen=True)
class Shape:
    screen: str = "1280x800"
    vcpus: int = 4
    memory_mib: int = 4096
    disk_mib: int = 16384


@dataclass(frozen=True)
class Recipe:
    name: str
    workspace: str | None
    images_dir: Path
    accel: str
    force: bool

    parent: str | None
    container: str | None
    disk_file: Path | None
    mirror: str | None
    minimal: bool

    packages: list[str]
    sudo: bool
    copies: list[Copy]
    setup: Setup | None
    opens: list[str]

    # None for the parent's, or else the default.
    screen: str | None
    vcpus: int | None
    memory_mib: int | None
    disk_mib: int | None

    @property
    def key(self) -> str:
        """The name of its link in the images folder."""
        return f"{self.name}@{self.workspace}" if self.workspace else self.name

    def shape(self, inherited: Shape) -> Shape:
        return Shape(**{field: getattr(self, field) or value for field, value in vars(inherited).items()})


def refuse(message: str) -> NoReturn:
    raise argparse.ArgumentTypeError(message)


def name(text: str) -> str:
    return text if re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,62}", text) else refuse(f'"{text}" is no name: {NAME_RULE}')


def filled(text: str) -> str:
    return text if text.strip() else refuse("needs a value")


def file_name(text: str) -> Path:
    return Path(os.path.abspath(filled(text)))


def vcpus(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]?", text) or int(text) > 64:
        refuse(f'must be from 1 to 64, not "{text}"')
    return int(text)


def size(least: str, most: str) -> Callable[[str], int]:
    def mebibytes(text: str) -> int:
        match = re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]{1,3})?) ?([MGT])(I?B)?", text.strip().upper())
        return int(float(match[1]) * 1024 ** "MGT".index(match[2])) if match else 0

    def read(text: str) -> int:
        if not mebibytes(least) <= mebibytes(text) <= mebibytes(most):
            refuse(f'must be a size from {least} to {most}, not "{text}"')
        return mebibytes(text)

    return read


def screen(text: str) -> str:
    match = re.fullmatch(r"([0-9]{3,4}) ?[xX×] ?([0-9]{3,4})", text.strip())
    if not match or not 640 <= int(match[1]) <= 3840 or not 480 <= int(match[2]) <= 2160:
        refuse(f'must be from 640x480 to 3840x2160, not "{text}"')
    return f"{int(match[1])}x{int(match[2])}"


def mirror(text: str) -> str:
    return text if re.fullmatch(r"https?://\S+", text) else refuse(f'must be an http or https URL, not "{text}"')


def package(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", text.lower()):
        refuse(f'"{text}" is not a Debian package name; give one name to each --package')
    return text.lower()


def copy(text: str) -> Copy:
    match = re.fullmatch(r"(.+?):(/.*|~|~/.*)", text, re.DOTALL)
    if not match:
        refuse(f'"{text}" must be SOURCE:DEST, where DEST begins with / or ~/, as in data:/opt/data')
    source = file_name(os.path.expanduser(match[1]))
    if not source.is_file() and not source.is_dir():
        refuse(f"{source} is not a file or a folder" if source.exists() else f"there is no {source}")
    return Copy(source, match[2])


def setup(text: str) -> Setup:
    if not Path(text).is_file() or not os.access(text, os.R_OK):
        refuse(f"{text} is not a readable file")
    content = Path(text).read_bytes()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        refuse(f"{text} is saved as UTF-16; save it as UTF-8")
    # Without what an editor on Windows leaves.
    return Setup(text, re.sub(rb"\r$", b"", content.removeprefix(codecs.BOM_UTF8), flags=re.MULTILINE))


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "))


def make_parser() -> Parser:
    parser = Parser(
        prog="deskd-image-build",
        usage="%(prog)s --images-dir DIR [OPTION]... [NAME]",
        description="Builds an image, boots it once and keeps it warm. Only steps that have changed are done again.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group().add_argument

    def add_list(flag: str, dest: str, read: Callable[[str], object], metavar: str, text: str) -> None:
        add(flag, dest=dest, type=read, metavar=metavar, action="append", default=[], help=f"{text}; may be repeated")

    add("name", nargs="?", type=name, default="default", metavar="NAME", help='"default" unless given')
    add("--images-dir", type=file_name, required=True, metavar="DIR", help="where images are kept")
    source("--from", dest="parent", type=name, metavar="IMAGE", help="build on top of this image")
    source("--from-container", dest="container", type=filled, metavar="REF|FILE", help="a Debian or Ubuntu OCI image")
    source(
        "--from-disk",
        dest="disk_file",
        type=file_name,
        metavar="FILE",
        help="a bootable qcow2, raw, vmdk, vdi, vhd or vhdx disk",
    )
    add("--mirror", type=mirror, metavar="URL", help="the Debian mirror (deb.debian.org, with security updates)")
    add_list("--package", "packages", package, "PACKAGE", "also install this package")
    add("--sudo", action="store_true", help='let the desktop\'s user run sudo, with the password "password"')
    add_list("--copy", "copies", copy, "SOURCE:DEST", "copy a file or folder into the image")
    add("--setup", type=setup, metavar="SCRIPT", help="run this script as root inside the image")
    add_list("--open", "opens", filled, "COMMAND", "have every desktop begin with this running")
    add("--private-to", dest="workspace", type=name, metavar="WORKSPACE", help="give the image to this workspace alone")
    add("--screen", type=screen, metavar="WxH", help="the screen's size (1280x800)")
    add("--vcpus", type=vcpus, metavar="N", help="processors (4)")
    add("--memory", dest="memory_mib", type=size("256M", "256G"), metavar="SIZE", help="memory (4G)")
    add("--disk", dest="disk_mib", type=size("1G", "1T"), metavar="SIZE", help="the disk's size (16G)")
    add("--minimal", action="store_true", help="no X server and no desktop applications")
    add("--accel", type=str.lower, choices=("auto", "kvm", "tcg"), default="auto", help="the accelerator (auto)")
    add("--force", action="store_true", help="do every step again, from fresh packages")
    return parser


def read_recipe(arguments: list[str]) -> Recipe:
    recipe = Recipe(**vars(make_parser().parse_args(arguments)))
    if recipe.images_dir.exists() and not recipe.images_dir.is_dir():
        raise UsageError(f"--images-dir: {recipe.images_dir} is not a folder")
    if recipe.parent and recipe.minimal:
        raise UsageError("--minimal cannot go with --from: an image has the desktop of the one that it is built on")
    if recipe.disk_file and recipe.disk_mib:
        raise UsageError("--disk cannot go with --from-disk: that disk keeps its size")
    if recipe.disk_file and not recipe.disk_file.is_file():
        raise UsageError(f"--from-disk: {recipe.disk_file} is not a file")
    return recipe
