"""Writing a file so that it is whole or untouched, and asking git about one."""

import os
import stat
import subprocess
import uuid
from collections.abc import Collection
from pathlib import Path

from minwidth.errors import InputError


def require_suffix(path: Path, suffixes: Collection[str]) -> None:
    """Refuse an output under the name of another kind of file, such as the table that was read."""
    for each in (path, Path(os.path.realpath(path))):
        if each.suffix.lower() not in suffixes:
            link = "" if each is path else f", and so must {each}, to which it links"
            raise InputError(
                f"cannot write {path}: its name must end in {' or '.join(suffixes)}{link}"
            )


def require_writable(folder: Path) -> None:
    """Refuse a folder of results before the work, without making it."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"cannot write into {folder}: {nearest} is not a folder that can be written"
        )


def git(folder: Path, *arguments: str) -> str:
    """What git prints. It raises OSError if git is missing, and CalledProcessError if it fails."""
    command = ["git", "-C", str(folder), *arguments]
    return os.fsdecode(subprocess.run(command, capture_output=True, check=True).stdout).strip()


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step, making its folder if need be. Links and permissions stay."""
    real = Path(os.path.realpath(path))
    draft = real.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        mode = real.stat().st_mode if real.exists() else None
        if mode is not None and not stat.S_ISREG(mode):
            raise InputError(f"cannot write {path}: it is a folder or a device, not a file")
        if mode is not None and not mode & stat.S_IWUSR:
            raise InputError(f"cannot write {path}: it is read-only")
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                if mode is not None:
                    draft.chmod(stat.S_IMODE(mode))
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
