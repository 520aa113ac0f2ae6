"""The probes that change one argument: its layout, or what only ATen's rules allow."""

from typing import get_args

from opharness.suite.case import Layout, Variation
from opharness.suite.space import Space


def layout_probes(space: Space) -> list[Variation]:
    return [
        Variation(tensor.name, layout)
        for tensor in space.tensors
        for layout in get_args(Layout)
        if layout != tensor.layout
        # An expanded tensor repeats its elements, so it can be neither written nor unique.
        and not (layout == "expanded" and (tensor.mutated or tensor.unique))
    ]


def semantic_probes(space: Space, dtype: str) -> list[Variation]:
    """Broadcasting and type promotion, among tensors of one shape and dtype."""
    own_dtype = {option[0].argument for option in space.options if option[0].aspect == "dtype"}
    plain = [one for one in space.tensors if not one.is_list and one.name not in own_dtype]
    other = "float16" if dtype == "float32" else "float32"
    variations = []
    for tensor in plain:
        if not tensor.mutated and sum(one.forms == tensor.forms for one in plain) > 1:
            variations += [Variation(tensor.name, kind) for kind in ("row", "column", "scalar")]
            variations.append(Variation(tensor.name, "cast", other))
    return variations
