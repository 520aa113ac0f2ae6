import pytest

from tests.simulator.kernels import BuildError, Kernels


@pytest.fixture(scope="session")
def build_kernels(tmp_path_factory):
    """Compiles source into Kernels. That takes a second or two, so do it once for a module."""

    def build(source, *flags):
        return Kernels(source, tmp_path_factory.mktemp("kernels"), flags)

    return build


@pytest.fixture(scope="session")
def build_error(tmp_path_factory):
    """The compiler's output for source that must not build."""

    def build(source, *flags):
        with pytest.raises(BuildError) as raised:
            Kernels(source, tmp_path_factory.mktemp("kernels"), flags)
        return str(raised.value)

    return build
