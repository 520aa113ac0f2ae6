"""The most that a suite may ask for. Each is far above real use, and checked before allocating."""

from opharness.errors import UserError

MAX_FILE_BYTES = 1 << 20
MAX_TENSOR_BYTES = 32 << 30
MAX_CASES = 100_000
MAX_SIZES = 32
MAX_RANK = 8  # CANN's own
MAX_LIST_ITEMS = 1024
MAX_BLOCK_DIM = 65_535  # the runtime's own


def check_case_count(count: int) -> None:
    if count > MAX_CASES:
        raise UserError(
            f"it asks for more than {MAX_CASES:,} cases, the limit for one suite. "
            "List fewer sizes, scalars or blockDims."
        )
