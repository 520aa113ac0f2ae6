"""The `bisheng` command."""

import os
import sys
import tempfile
from pathlib import Path

from .ascend_file import AscendFile
from .options import Options, parse
from .source import CompileError
from .tools import GXX, TOOLKIT, run

# clang records every library that is named, wherever it stands on the command line.
_LIBRARIES = ("-Wl,--no-as-needed", f"-L{TOOLKIT}/lib64", "-lascendc_core", "-lascendcl")


def main() -> None:
    try:
        options = parse(sys.argv[1:])
        if not options.link:  # a question, such as --version or -print-file-name
            os.execvp(GXX[0], [*GXX, *options.host])
        with tempfile.TemporaryDirectory() as scratch:
            _build(options, Path(scratch))
    except CompileError as error:
        sys.stderr.buffer.write(os.fsencode(str(error)))
        sys.exit(1)
    except (OSError, ValueError) as error:
        sys.exit(f"bisheng: error: {error}")


def _build(options: Options, scratch: Path) -> None:
    objects: dict[str, Path] = {}
    for number, (source, is_ascend_c) in enumerate(options.inputs.items()):
        folder = scratch / str(number)
        folder.mkdir()
        output = folder / f"{Path(source).stem}.o"
        if options.product == "object":
            output = Path(options.output or output.name)
        if is_ascend_c:
            AscendFile(source, options, folder).compile(output)
        else:
            flags = [*options.warnings, *options.host, *options.dependencies]
            flags += ["-MF", options.depfile] * bool(options.dependencies)
            flags += ["-xc"] * source.endswith(".c")
            run(*GXX, *flags, f"-I{TOOLKIT}/include", "-c", source, "-o", output)
        objects[source] = output
    product = options.output or "a.out"
    if options.product == "archive":
        Path(product).unlink(missing_ok=True)
        run("ar", "qcs", product, *objects.values(), *(o for o in options.link if o.endswith(".o")))
    elif options.product == "program":
        inputs = [objects.get(one, one) for one in options.link]
        run(*GXX, "-w", *options.host, *_LIBRARIES, *inputs, "-o", product)
