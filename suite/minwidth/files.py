"""Writing a file so that it is whole or untouched."""

import os
import stat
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
