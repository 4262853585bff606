"""The rows of a case as JSON bytes in which any changed bit shows.

The first row has one more key, a seal: the SHA-256 of the file with a blank in the seal's own
place. So the file stays a plain list of rows.
"""

import json

from minwidth.files import require_intact, sealed
from minwidth.plugins.columns import Row

#: A file counts as sealed if it has either, so that damage to one cannot pass it off as an old one.
_KEY, _LABEL = "minwidth_seal", b"minwidth-seal:"
_BLANK = _LABEL + b"0" * 64


def to_json(rows: list[Row]) -> bytes:
    content = json.dumps([{_KEY: _BLANK.decode(), **rows[0]}, *rows[1:]]).encode()
    return sealed(content, _BLANK, _LABEL)


def from_json(content: bytes) -> list[Row]:
    """Raises ValueError for a damaged file. One without a seal is taken as it is."""
    rows = json.loads(content)
    if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
        raise ValueError("it is not a list of rows")
    if _KEY in rows[0] or _LABEL in content:
        seal = str(rows[0].pop(_KEY, "no seal")).encode()
        # An editor or a git hook may have added a line break at the end.
        require_intact(content.rstrip(), seal, _BLANK, _LABEL)
    return rows
