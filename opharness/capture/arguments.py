"""A live call's arguments, as the `args` table of a [[call]]."""

import hashlib
import math
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from opharness.capture.origins import mappings
from opharness.ops.schema import Parameter
from opharness.suite.dtypes import ITEM_BYTES
from opharness.suite.limits import MAX_RANK

ALIGNMENT = 32  # elements; a larger offset tells nothing more, and a server has thousands
_MOST_CALL_BYTES = 4 << 30  # the host needs several times as much to check a call
_MOST_WRITTEN_OUT = 64
_MOST_INDEX_BYTES = 8 << 20  # a file that is still fit to commit
_MOST_KEPT_BYTES = 256 << 20  # of one tensor, where all values are kept
_MOST_STORED_BYTES = 4 << 30
_SAMPLE = 1 << 16
_PACKED = 1 << 28  # integers beyond this are bits, such as int4 weights or float scales
_PLAIN_FORMATS = (0, 1, 2, 30)  # NCHW, NHWC, ND and NCDHW
_SCALARS = {"int": int, "float": float, "bool": bool, "str": str}


class Unfit(Exception):
    """The call cannot be made again in another process. Reads on from "it"."""


class Describer:
    def __init__(self, folder: Path, device: str, keep_values: bool) -> None:
        self._folder, self._device, self._keep_values = folder, device, keep_values
        self._stored_bytes = 0

    def table(self, parameters: Sequence[Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
        """Less the arguments that have their defaults."""
        if sum(one.numel() * one.itemsize for one in tensors(given.values())) > _MOST_CALL_BYTES:
            raise Unfit(f"has over {_MOST_CALL_BYTES >> 30} GiB of arguments")
        refuse_addresses([one for one in parameters if not one.mutated], given)
        table = {}
        for one in (one for one in parameters if one.name in given):
            try:
                value = self._argument(one.type.removesuffix("?"), given[one.name])
            except Unfit as error:
                raise Unfit(f"takes {error} as {one.name}") from None
            default = list(one.default) if isinstance(one.default, tuple) else one.default
            if value != default:
                table[one.name] = "None" if value is None else value
        return table

    def _argument(self, kind: str, value: Any) -> Any:
        if value is None:
            return None
        if kind.endswith("[]"):
            items = value if isinstance(value, list | tuple) else [value]
            if any(one is None for one in items):
                raise Unfit("a list with None in it")
            return [self._argument(kind[:-2].removesuffix("?"), one) for one in items]
        if kind == "Tensor" and isinstance(value, torch.Tensor):
            return self._tensor(value.detach())
        if kind == "Scalar":
            value = value.item() if hasattr(value, "item") else value
            kind = type(value).__name__
        if kind in _SCALARS:
            if kind == "int" and _is_address(int(value)):
                raise Unfit("an address")
            return _SCALARS[kind](value)
        if kind == "ScalarType":
            return _dtype(value)
        if kind == "Device":
            return torch.device(value).type
        raise Unfit(f"a {type(value).__name__}")

    def _tensor(self, tensor: torch.Tensor) -> dict[str, Any]:
        if tensor.layout != torch.strided or tensor.dim() > MAX_RANK:
            raise Unfit(f"a sparse tensor, or one of over {MAX_RANK} dimensions")
        is_npu = tensor.device.type == "npu"
        if is_npu and sys.modules["torch_npu"].get_npu_format(tensor) not in _PLAIN_FORMATS:
            raise Unfit("a tensor in an internal format, such as FRACTAL_NZ,")
        table: dict[str, Any] = {"shape": list(tensor.shape), "dtype": _dtype(tensor.dtype)}
        if tensor.device.type != self._device:
            table["device"] = "cpu"
        if not tensor.numel():
            return table
        if not tensor.is_contiguous():
            table["strides"] = list(tensor.stride())
        if offset := tensor.storage_offset() % ALIGNMENT:
            table["offset"] = offset
        return table | self._values(tensor)

    def _values(self, tensor: torch.Tensor) -> dict[str, Any]:
        size = tensor.numel() * tensor.itemsize
        keep = self._keep_values and size <= _MOST_KEPT_BYTES
        keep &= self._stored_bytes < _MOST_STORED_BYTES
        whole = keep or size <= _MOST_INDEX_BYTES
        host = (tensor if whole else _sample(tensor)).cpu().contiguous()
        if keep:
            return self._kept(host)
        if tensor.is_complex():
            return {}
        numbers = host.double() if tensor.is_floating_point() else host.long()
        low, high = numbers.min(), numbers.max()
        if low == high and low.isfinite() and whole:
            return {"range": [low.item(), high.item()]}
        if whole and (
            bool(((numbers == low) | (numbers == high)).all()) or _are_indices(host, numbers)
        ):
            return self._kept(host)
        if tensor.is_floating_point():
            return _spread(numbers[numbers.isfinite()])
        if whole or numbers.unique().numel() < numbers.numel():
            return {"range": [int(low), int(high)]}
        low, high = tensor.min(), tensor.max()
        return {"range": [int(low), int(high)], "unique": bool(high - low + 1 >= tensor.numel())}

    def _kept(self, host: torch.Tensor) -> dict[str, Any]:
        plain = not host.is_complex() and host.dtype != torch.uint64
        if host.numel() <= _MOST_WRITTEN_OUT and plain:
            return {"values": host.flatten().tolist()}
        content = hashlib.sha256(f"{host.dtype}{host.shape}".encode())
        content.update(host.flatten().view(torch.uint8).numpy().data)
        path = self._folder / f"{content.hexdigest()[:16]}.pt"
        if not path.exists():
            draft = path.with_suffix(f".{os.getpid()}")
            torch.save(host.clone(), draft)  # a view would be saved with all that lies round it
            draft.replace(path)
            self._stored_bytes += host.nbytes
        return {"file": path.name}


def tensors(values: Any) -> list[torch.Tensor]:
    lists = (one if isinstance(one, list | tuple) else [one] for one in values)
    return [one for items in lists for one in items if isinstance(one, torch.Tensor)]


def refuse_addresses(parameters: Sequence[Parameter], given: Mapping[str, Any]) -> None:
    for parameter in parameters:
        for one in tensors([given.get(parameter.name)]):
            is_wide = one.dtype in (torch.int64, torch.uint64) and one.layout == torch.strided
            if is_wide and one.numel() and _is_address(int(_sample(one).cpu().long().max())):
                raise Unfit(f"takes an address as {parameter.name}")


def index_digest(values: Any) -> bytes:
    """Of the small tensors of indices, lengths and masks."""
    content = hashlib.sha256()
    for one in tensors(values):
        if one.dtype in (torch.int32, torch.int64, torch.bool) and one.numel() <= _SAMPLE:
            content.update(one.cpu().numpy().tobytes())
    return content.digest()


def _are_indices(host: torch.Tensor, numbers: torch.Tensor) -> bool:
    if host.is_floating_point() or host.itemsize == 1:
        return False
    return float((numbers.abs() > _PACKED).double().mean()) < 0.5 or numbers.unique().numel() < 16


def _spread(finite: torch.Tensor) -> dict[str, Any]:
    """A range with their mean and variance. Their extremes would make every value an outlier."""
    if not finite.numel():
        return {}
    mean, reach = float(finite.mean()), math.sqrt(3) * float(finite.std(correction=0))
    low, high = max(mean - reach, float(finite.min())), min(mean + reach, float(finite.max()))
    inside = (high - low) / 100  # so that rounding keeps them within the real extremes
    ends = [float(f"{low + inside:.3g}"), float(f"{high - inside:.3g}")]
    return {"range": ends if low <= ends[0] <= ends[1] <= high else sorted([low, high])}


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    """From its start, where a cache that is still filling has its values."""
    for dim, size in enumerate(tensor.shape):
        if tensor.numel() > _SAMPLE:
            tensor = tensor.narrow(dim, 0, max(1, size * _SAMPLE // tensor.numel()))
    return tensor


def _dtype(dtype: torch.dtype) -> str:
    if (name := str(dtype).removeprefix("torch.")) not in ITEM_BYTES:
        raise Unfit(f"the dtype {name}")
    return name


def _is_address(number: int) -> bool:
    """Pointers and handles mean nothing in another process."""
    return bool(number >> 32) and any(number in span for span, _ in mappings())
