"""Turns `<<<>>>` into C++."""

from .source import Source


def rewrite_launches(source: Source, untyped: set[str]) -> None:
    """`kernel<<<configuration>>>(arguments)` becomes a call, while a Configuration lives.

    The `untyped` kernels take any pointer for any other, as those of an ascendc_library do.
    """
    words = source.words
    for at in (at for at, word in enumerate(words) if word == "<<<"):
        if words[at - 1] == "operator":
            continue
        rest = source.level(at + 1, len(words))
        window = [next(rest, at), next(rest, at)]
        for token in rest:
            window = [*window[-2:], token]
            if [words[one] for one in window] == [">>", ">", "("] or words[token] == ";":
                break
        if words[window[-1]] != "(" or window[-1] not in source.partners:
            raise source.places[at].error("a launch is kernel<<<blocks, 0, stream>>>(arguments)")
        configuration = source.text(at + 1, window[0])
        source.replace(at, window[-1])
        callee, arguments = _callee_start(source, at), window[-1]
        if words[at - 1] in untyped and source.text(arguments + 1, source.partners[arguments]):
            source.prepend(callee, "::sim::call_from_c(")
            source.replace(arguments, arguments + 1, ",")
        source.prepend(callee, f"(::sim::Configuration({configuration}),")
        source.append(source.partners[arguments], ")")


def _callee_start(source: Source, end: int) -> int:
    """Walks back over a name such as `ns::kernel<T, (a > b)>` or `table[i]`."""
    start, depth, needs_name = end, 0, True
    at = end - 1
    while at > 0:
        word = source.words[at]
        first = min(at, source.partners.get(at, at))
        if word in (">", ">>") and (depth or needs_name):
            depth += len(word)
        elif depth:
            depth -= word == "<"
        elif word in ("::", ".", "->", "template"):
            needs_name = True
        elif word and not needs_name:
            break
        elif word == ")" and start == end:
            return first
        elif word.isidentifier() and word not in ("else", "do", "return"):
            needs_name = False
        elif word not in ("]", ""):
            break
        start, at = first, first - 1
    return next(source.level(start, end), end)
