"""The sizes at which Ascend kernels break. One table serves every chip, so that ids never move."""

from enum import IntEnum
from functools import cache

BLOCK_BYTES = 32  # DataCopy's unit
REPEAT_BYTES = 256  # a vector instruction's unit
UNIFIED_BUFFER_BYTES = 192 << 10
MAX_REPEATS = 255
MAX_BURSTS = 4095  # DataCopy's blockCount
UINT16_MAX = 65_535
OVER_TWO_MILLION = 2_200_013  # where six buffers that grow with the input outgrow eight cores
MANY = 4096  # above this, the other sizes are kept small


class Tier(IntEnum):
    """The narrowest sweep that has a case. Each sweep holds the narrower ones."""

    SMOKE = 0
    ESSENTIAL = 1  # in the default sweep, at every rank that is swept
    DEFAULT = 2
    FULL = 3


def _table(**tiers: tuple[int, ...]) -> dict[int, Tier]:
    table: dict[int, Tier] = {}
    for name, sizes in tiers.items():
        for size in sizes:
            table.setdefault(size, Tier[name.upper()])
    return table


@cache
def width_edges(item_bytes: int) -> dict[int, Tier]:
    """For a last dimension, where bytes count."""
    block, repeat = BLOCK_BYTES // item_bytes, REPEAT_BYTES // item_bytes
    buffer = UNIFIED_BUFFER_BYTES // item_bytes
    return _table(
        smoke=(1, block - 1, block + 1, 1000),
        essential=(9, 33, 512, MAX_BURSTS + 4, buffer + 1, UINT16_MAX + 2),
        default=(
            *(4, block, 15, 16, 17, repeat - 1, repeat, repeat + 1, 41, 257, 2048),
            *(41 * 1024, UINT16_MAX),  # the first is one tile more than 40 cores
        ),
        full=(
            *(2, 3, 7, 8, 21, 25, 31, 32, 39, 40, 47, 48, 49, 255, 256, 496, 513, 1023, 1024),
            *(1025, 2047, 2049, 4096, 8191, 8193, 12_288, 21 * 512, 49 * 256, 49 * 2048),
            *(MAX_REPEATS * repeat, MAX_REPEATS * repeat + 1, buffer // 2 + 1, buffer - 1, buffer),
            *(UINT16_MAX + 1, (256 << 10) // item_bytes + 1, 1 << 20),
        ),
    )


# For any other dimension, which is shared among 20 to 48 cores or cut into tiles of 16.
ROW_EDGES = _table(
    smoke=(1, 3, 49),
    essential=(41, MAX_REPEATS + 2, UINT16_MAX + 2),
    default=(2, 8, 15, 16, 17, 19, 21, 25, 40, 48, 129, 1000, MAX_BURSTS + 4, UINT16_MAX),
    full=(
        *(7, 9, 20, 23, 24, 29, 31, 32, 33, 37, 39, 47, 57, 64, 65, 73, 81, 97, 127, 128, 255),
        *(256, 21 * 16, 41 * 16, 1024, 1025, 21 * 128, MAX_BURSTS, 41 * 128, UINT16_MAX + 1),
    ),
)


def classes(is_width: bool, item_bytes: int) -> tuple[int, ...]:
    """Five kinds of size, of which every pair is tried."""
    if is_width:
        return 9, 64, 1, REPEAT_BYTES // item_bytes + 1, 300
    return 2, 41, 1, 16, 130
