"""A run of structs in few bytes: by column, the first as differences, and compressed."""

import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import msgspec

S = TypeVar("S", bound=msgspec.Struct)

MAX_UNPACKED = 1_000_000

_decode_columns = msgspec.json.Decoder(list[list[Any]]).decode


def pack(rows: Sequence[msgspec.Struct]) -> bytes:
    """Serializes structs by column, with the first column delta-encoded, and compresses the result.

    The structs must be array-like, and their first field must be an integer.
    """
    if not rows:
        return b""
    first, *others = zip(*map(msgspec.structs.astuple, rows), strict=True)
    differences = [after - before for before, after in pairwise((0, *first))]
    return zlib.compress(msgspec.json.encode([differences, *others]))


def unpack(packed: bytes, into: type[list[S]]) -> list[S]:
    """Reverses `pack`. Raises ValueError if the data is damaged."""
    if not packed:
        return []
    try:
        differences, *others = _decode_columns(zlib.decompressobj().decompress(packed, MAX_UNPACKED))
        return msgspec.convert(list(zip(accumulate(differences), *others, strict=True)), into)
    except (zlib.error, msgspec.MsgspecError, TypeError, RecursionError) as error:
        raise ValueError(str(error)) from error
