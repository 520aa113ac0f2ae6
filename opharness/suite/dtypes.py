"""Dtypes by torch's names, and by the other names that people write."""

from opharness.spelling import suggest

ITEM_BYTES = {
    "float16": 2,
    "bfloat16": 2,
    "float32": 4,
    "float64": 8,
    "float8_e4m3fn": 1,
    "float8_e5m2": 1,
    "int8": 1,
    "int16": 2,
    "int32": 4,
    "int64": 8,
    "uint8": 1,
    "uint16": 2,
    "uint32": 4,
    "uint64": 8,
    "bool": 1,
    "complex64": 8,
    "complex128": 16,
}
ALIASES = {
    **dict.fromkeys(("fp16", "f16", "half"), "float16"),
    **dict.fromkeys(("bf16", "bfp16"), "bfloat16"),
    **dict.fromkeys(("fp32", "f32", "float"), "float32"),
    **dict.fromkeys(("fp64", "f64", "double"), "float64"),
    **dict.fromkeys(("e4m3", "e4m3fn", "fp8_e4m3", "fp8_e4m3fn", "float8_e4m3"), "float8_e4m3fn"),
    **dict.fromkeys(("e5m2", "fp8_e5m2"), "float8_e5m2"),
    **{f"{sign[0]}{bits}": f"{sign}{bits}" for sign in ("int", "uint") for bits in (8, 16, 32, 64)},
    "short": "int16",
    "int": "int32",
    "long": "int64",
}


def known(name: str) -> str | None:
    """torch's name for `fp16`, `torch.half`, `DT_FLOAT16` or `int32_t`."""
    bare = name.strip().lower().removeprefix("torch.").removeprefix("dt_").removesuffix("_t")
    return bare if bare in ITEM_BYTES else ALIASES.get(bare)


def canonical(name: str) -> str:
    if found := known(name):
        return found
    raise ValueError(f"{name!r} is not a dtype. {suggest(name, ITEM_BYTES)}")


def has_gradients(dtype: str) -> bool:
    return is_float(dtype) and ITEM_BYTES[dtype] > 1


def is_float(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def integer_range(dtype: str) -> tuple[int, int]:
    bits = 1 if dtype == "bool" else 8 * ITEM_BYTES[dtype]
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if dtype[0] == "i" else (0, (1 << bits) - 1)
