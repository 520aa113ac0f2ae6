"""The entry points of a source: their parameters, and the cores that they run on."""

from collections.abc import Iterator
from dataclasses import dataclass

from .outline import KERNEL, MIX, WORKSPACE, Declaration, outside_angles
from .source import Source

_SWITCHES = {"HAVE_WORKSPACE", "HAVE_TILING", "ASCENDC_CUBE_ONLY", "SIM_NO_AUTO_SYNC"}
_QUALIFIERS = {"const", "volatile", "__restrict", "__restrict__", "struct", "enum", "typename"}
_TYPE_WORDS = {"void", "bool", "char", "short", "int", "long", "float", "double", "unsigned"}
_CUBE_INSTRUCTIONS = {"Mmad", "LoadData", "Fixpipe", "mad", "load_cbuf_to_ca", "load_cbuf_to_cb"}


@dataclass(frozen=True)
class Cores:
    """What one block of a kernel runs on."""

    cube: bool
    vectors: int


_KERNEL_TYPES = {
    "KERNEL_TYPE_AIV_ONLY": Cores(False, 1),
    "KERNEL_TYPE_MIX_AIV_1_0": Cores(False, 1),
    "KERNEL_TYPE_AIC_ONLY": Cores(True, 0),
    "KERNEL_TYPE_MIX_AIC_1_0": Cores(True, 0),
    "KERNEL_TYPE_MIX_AIC_1_1": Cores(True, 1),
    "KERNEL_TYPE_MIX_AIC_1_2": Cores(True, 2),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type_words: tuple[str, ...]  # less qualifiers
    name_goes_after: int | None  # the token, if the source gives it no name
    is_workspace: bool  # by __kfc_workspace__


@dataclass(frozen=True)
class Kernel:
    name: str
    declaration: Declaration
    parameter_list: int  # its opening bracket
    body: int
    parameters: tuple[Parameter, ...]
    switches: frozenset[str]  # the macros of _SWITCHES that are defined
    is_template: bool

    @property
    def workspace(self) -> str | None:
        """The parameter that the launch moves past the system's workspace."""
        if "HAVE_WORKSPACE" not in self.switches or not self.parameters:
            return next((one.name for one in self.parameters if one.is_workspace), None)
        return self.parameters[-2 if "HAVE_TILING" in self.switches else -1 :][0].name


def find_kernels(source: Source, declarations: list[Declaration]) -> list[Kernel]:
    kernels = []
    for one in declarations:
        head = [source.words[at] for at in one.head]
        if KERNEL not in head or one.body is None or one.parameters is None:
            continue
        if "void" not in head:
            raise source.places[one.start].error("a __global__ function must return void")
        undefined = _after(source, one, KERNEL)
        kernels.append(
            Kernel(
                name=head[one.head.index(one.parameters) - 1],
                declaration=one,
                parameter_list=one.parameters,
                body=one.body,
                parameters=tuple(_parameters(source, one.parameters)),
                switches=frozenset(_SWITCHES.difference(undefined)),
                is_template="template" in head,
            )
        )
    in_heads = {at for one in declarations for at in one.head}
    for at, word in enumerate(source.words):
        if word == KERNEL and at not in in_heads:
            raise source.places[at].error("__global__ must mark a function at namespace scope")
    return kernels


def declared_cores(source: Source, kernel: Kernel, kernels: list[Kernel]) -> Cores | None:
    if ratio := _after(source, kernel.declaration, MIX):
        numbers = tuple(word.rstrip("uU") for word in ratio if word[0].isdecimal())
        if numbers not in (("0", "1"), ("1", "0"), ("1", "1"), ("1", "2")):
            problem = "__mix__ takes (1, 0), (0, 1), (1, 1) or (1, 2), written as numbers"
            raise source.places[kernel.declaration.start].error(problem)
        return Cores(bool(int(numbers[0])), int(numbers[1]))
    for words in _signs(source, kernel, kernels):
        named = {cores for name, cores in _KERNEL_TYPES.items() if name in words}
        if len(named) > 1:
            problem = f"{kernel.name} is given several kernel types. Mark it with __mix__ instead"
            raise source.places[kernel.declaration.start].error(problem)
        if named:
            return named.pop()
    return None


def inferred_cores(
    cube_source: Source, kernel: Kernel, kernels: list[Kernel], own_names: set[str | None]
) -> Cores:
    """For a kernel that names no type, from the source as a cube core sees it."""
    for words in _signs(cube_source, kernel, kernels):
        for first, before, name, after in zip(*(words[n:] for n in range(4)), strict=False):
            is_canns = (first, before) == ("AscendC", "::") or name not in own_names
            is_call = after in ("(", "<") and before not in (".", "->")
            if name == "uses_matmul" or (name in _CUBE_INSTRUCTIONS and is_call and is_canns):
                return Cores(True, 0 if "ASCENDC_CUBE_ONLY" in kernel.switches else 2)
    return Cores(False, 1)


def _signs(source: Source, kernel: Kernel, kernels: list[Kernel]) -> Iterator[list[str]]:
    """A word in one entry point speaks for it alone, and one anywhere else for the whole file."""
    yield list(filter(None, source.words[kernel.declaration.start : kernel.declaration.end]))
    ends = [0, *(other.declaration.end for other in kernels)]
    starts = [*(other.declaration.start for other in kernels), len(source.words)]
    between = zip(ends, starts, strict=True)
    yield [word for end, start in between for word in source.words[end:start] if word]


def _after(source: Source, declaration: Declaration, keyword: str) -> list[str]:
    """The words in the brackets that follow a keyword."""
    for at, bracket in zip(declaration.head, declaration.head[1:], strict=False):
        if source.words[at] == keyword:
            return list(filter(None, source.words[bracket + 1 : source.partners[bracket]]))
    return []


def _parameters(source: Source, bracket: int) -> Iterator[Parameter]:
    close = source.partners[bracket]
    level = list(source.level(bracket + 1, close))
    commas = [at for at in outside_angles(source, level) if source.words[at] == ","]
    for index, (start, end) in enumerate(zip([bracket, *commas], [*commas, close], strict=True)):
        tokens = _declarator(source, [at for at in level if start < at < end])
        words = [source.words[at] for at in tokens if source.words[at] not in _QUALIFIERS]
        if is_workspace := WORKSPACE in words:
            words.remove(WORKSPACE)
        if words in ([], ["void"]):
            continue
        last = words[-1]
        if len(words) > 1 and last.isidentifier() and last not in _TYPE_WORDS and words[-2] != "::":
            yield Parameter(last, tuple(words[:-1]), None, is_workspace)
        else:
            yield Parameter(f"argument{index}", tuple(words), tokens[-1], is_workspace)


def _declarator(source: Source, tokens: list[int]) -> list[int]:
    """A parameter less its attributes, array bounds and default."""
    words = [source.words[at] for at in tokens]
    kept = zip(tokens, words[: words.index("=") if "=" in words else None], strict=False)
    return [at for at, word in kept if word not in ("__attribute__", "(", "[")]
