from opharness.build.packages import stage_packages


def test_an_inner_projects_package_is_staged_if_it_loads_what_was_built(tmp_path):
    source, library = tmp_path / "source", tmp_path / "libkernels.so"
    library.touch()
    for project, package, loads in [
        ("python/ours", "ours", "libkernels.so"),
        ("bindings", "src/bound", "libkernels.so"),
        ("python/other", "other", "libother.so"),
        ("third_party/copy", "ours", "libkernels.so"),
    ]:
        (source / project / package).mkdir(parents=True)
        (source / project / "setup.py").touch()
        (source / project / package / "__init__.py").write_text(f"load_library({loads!r})")

    staged = stage_packages(source, [library], tmp_path / "site")

    assert [one.name for one in staged] == ["bound", "ours"]
    assert all((one.init.parent / "lib/libkernels.so").samefile(library) for one in staged)
