"""A table as Parquet bytes in which any changed bit shows.

Parquet's page checksums cover the values. A seal in the footer, the SHA-256 of the file with a
blank in the seal's own place, covers the names, types and page headers too.
"""

import io
import re

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from minwidth.files import require_intact, sealed

_LABEL = b"minwidth-seal:"
#: A seal is the file's length and its digest, in this many hexadecimal digits each.
_LENGTH, _DIGEST = 16, 64
_BLANK = _LABEL + b"0" * (_LENGTH + _DIGEST)


def to_parquet(table: pd.DataFrame) -> bytes:
    arrow, buffer = pa.Table.from_pandas(table, preserve_index=False), io.BytesIO()
    with parquet.ParquetWriter(
        buffer, arrow.schema, compression="zstd", write_page_checksum=True
    ) as writer:
        writer.write_table(arrow)
        writer.add_key_value_metadata({"seal": _BLANK})
    content = buffer.getvalue()
    return sealed(content, _BLANK, _start(content))


def from_parquet(content: bytes) -> pd.DataFrame:
    """Raises ValueError for a damaged file. One without a seal or checksums is taken as it is."""
    # A seal that another program copied into a file of its own names another length.
    seal = re.search(_start(content) + b".{%d}" % _DIGEST, content, re.DOTALL)
    if seal:
        require_intact(content, seal[0], _BLANK, _start(content))
    try:
        return pd.read_parquet(io.BytesIO(content), page_checksum_verification=True)
    except pa.ArrowException as error:
        raise ValueError(str(error)) from error


def _start(content: bytes) -> bytes:
    return _LABEL + b"%0*x" % (_LENGTH, len(content))
