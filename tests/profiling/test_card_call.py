import pytest

from opharness.profiling.as_json import as_json
from opharness.profiling.as_text import as_text
from opharness.profiling.card_call import CardCall
from opharness.profiling.kernel_details import CardKernel

CAST = CardKernel("Cast", "AI_VECTOR_CORE", 2, 40, 10.0, {"V": 0.1, "MTE2": 0.5})


def call(time_us, blocks=40, core="AI_VECTOR_CORE", **pipes):
    main = CardKernel("gelu", core, 1, blocks, time_us, pipes)
    return CardCall([CAST, main], (20_000_000, 20_000_000), 1e12, (20, 40), None)


@pytest.mark.parametrize(
    "profiled, limit, words",
    [
        (call(35, V=0.3, MTE2=0.9), "memory", "at most 11%"),
        (call(390, V=0.95), "pipe", "the vector pipe (V), which is busy 95%"),
        (call(390, V=0.4, MTE2=0.3), "waiting", "at most 58%"),
        (call(390, blocks=4, V=0.95), "imbalance", "4 of 40"),
        (call(390, blocks=20, core="MIX_AIC", **{"cube M": 0.9}), "pipe", "the cube pipe"),
        (call(390, blocks=None, core="AI_CPU"), None, "AI_CPU"),
    ],
)
def test_the_longest_kernel_says_what_bounds_the_call(profiled, limit, words):
    assert as_json(profiled)["limit"] == limit and words in profiled.sentence
    assert profiled.sentence in " ".join(as_text(profiled))


def test_times_and_pipes_are_summed_over_the_kernels():
    found = as_json(call(90, V=0.5))
    assert (found["time_us"], found["bytes_read"]) == (100, None)
    assert {pipe: one["busy_us"] for pipe, one in found["pipes"].items()} == {"V": 46, "MTE2": 5}
