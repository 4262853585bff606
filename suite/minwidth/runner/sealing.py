"""Rows as JSON, and a table as Parquet, in which any changed bit shows.

Each holds a *seal*: the SHA-256 of the file with a blank in the seal's own place. In JSON it is one
more key of the first row, so the file stays a plain list of rows. In Parquet it is in the footer,
and covers the names, types and page headers, which Parquet's own checksums leave out.
"""

import hashlib
import io
import json
import re

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from minwidth.plugins.columns import Row

#: A file counts as sealed if it has either, so that damage to one cannot pass it off as an old one.
_KEY, _LABEL = "minwidth_seal", b"minwidth-seal:"
_CASE_BLANK = _LABEL + b"0" * 64
#: A table's seal is the file's length and its digest, in this many hexadecimal digits each.
_LENGTH, _DIGEST = 16, 64
_TABLE_BLANK = _LABEL + b"0" * (_LENGTH + _DIGEST)


def to_json(rows: list[Row]) -> bytes:
    content = json.dumps([{_KEY: _CASE_BLANK.decode(), **rows[0]}, *rows[1:]]).encode()
    return _sealed(content, _CASE_BLANK, _LABEL)


def from_json(content: bytes) -> list[Row]:
    """Raises ValueError for a damaged file. One without a seal is taken as it is."""
    rows = json.loads(content)
    if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
        raise ValueError("it is not a list of rows")
    if _KEY in rows[0] or _LABEL in content:
        seal = str(rows[0].pop(_KEY, "no seal")).encode()
        # An editor or a git hook may have added a line break at the end.
        _require_intact(content.rstrip(), seal, _CASE_BLANK, _LABEL)
    return rows


def to_parquet(table: pd.DataFrame) -> bytes:
    arrow, buffer = pa.Table.from_pandas(table, preserve_index=False), io.BytesIO()
    with parquet.ParquetWriter(
        buffer, arrow.schema, compression="zstd", write_page_checksum=True
    ) as writer:
        writer.write_table(arrow)
        writer.add_key_value_metadata({"seal": _TABLE_BLANK})
    content = buffer.getvalue()
    return _sealed(content, _TABLE_BLANK, _start(content))


def from_parquet(content: bytes) -> pd.DataFrame:
    """Raises ValueError for a damaged file. One without a seal or checksums is taken as it is."""
    # A seal that another program copied into a file of its own names another length.
    seal = re.search(_start(content) + b".{%d}" % _DIGEST, content, re.DOTALL)
    if seal:
        _require_intact(content, seal[0], _TABLE_BLANK, _start(content))
    try:
        return pd.read_parquet(io.BytesIO(content), page_checksum_verification=True)
    except MemoryError:  # Arrow's own is an ArrowException too, and is no sign of damage
        raise
    except pa.ArrowException as error:
        raise ValueError(str(error)) from error


def _start(content: bytes) -> bytes:
    return _LABEL + b"%0*x" % (_LENGTH, len(content))


def _sealed(content: bytes, blank: bytes, start: bytes) -> bytes:
    """`content` with a seal in place of `blank`: `start`, and then the SHA-256 of `content`."""
    return content.replace(blank, start + hashlib.sha256(content).hexdigest().encode(), 1)


def _require_intact(content: bytes, seal: bytes, blank: bytes, start: bytes) -> None:
    if seal not in content or _sealed(content.replace(seal, blank, 1), blank, start) != content:
        raise ValueError("its content does not match its checksum")
