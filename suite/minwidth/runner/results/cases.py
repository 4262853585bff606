"""The rows of a case as JSON bytes in which any changed bit shows.

The first row has one more key, a seal: the SHA-256 of the file with a blank in the seal's own
place. So the file stays a plain list of rows.
"""

import hashlib
import json

from minwidth.plugins.columns import Row

#: A file counts as sealed if it has either, so that damage to one cannot pass it off as an old one.
_KEY, _LABEL = "minwidth_seal", "minwidth-seal:"
_BLANK = _LABEL + "0" * 64


def to_json(rows: list[Row]) -> bytes:
    content = json.dumps([{_KEY: _BLANK, **rows[0]}, *rows[1:]]).encode()
    return content.replace(_BLANK.encode(), _seal(content).encode(), 1)


def from_json(content: bytes) -> list[Row]:
    """Raises ValueError for a damaged file. One without a seal is taken as it is."""
    rows = json.loads(content)
    if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
        raise ValueError("it is not a list of rows")
    if _KEY in rows[0] or _LABEL.encode() in content:
        seal = str(rows[0].pop(_KEY, _LABEL))
        # An editor or a git hook may have added a line break at the end.
        if seal != _seal(content.rstrip().replace(seal.encode(), _BLANK.encode(), 1)):
            raise ValueError("its content does not match its checksum")
    return rows


def _seal(content: bytes) -> str:
    return _LABEL + hashlib.sha256(content).hexdigest()
