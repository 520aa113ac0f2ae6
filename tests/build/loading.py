from opharness.build.folders import build_folder
from opharness.build.loads import find_loads


def resolve_loads(entries, root, target):
    return find_loads(entries, root, target, lambda folder: build_folder(folder, target)).entries
