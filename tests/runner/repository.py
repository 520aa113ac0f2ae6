"""A user's git repository, whose op takes as many launches on the simulator as a file says."""

import subprocess
from hashlib import sha256

from tests.plugin.conftest import PRELUDE

OPS = """
from kernels.setting import EXTRA, SIGN

@op("(Tensor x) -> Tensor")
def flip(x):
    for _ in range(EXTRA):
        x = x * 1
    return x * SIGN
"""
SUITE = """op = "demo::flip"
reference = "aten::neg"
args.x = "N"
sweep = { dtype = "float32", N = [8] }
benchmark = [{ N = 4096 }]
"""


class Repository:
    """The project is in a folder of it, and imports from `src`, as after an editable install."""

    def __init__(self, top):
        self.top, self.root = top, top / "my project"
        self.write(".gitignore", "reports\n__pycache__\n")
        self.write("ops.py", PRELUDE + OPS)
        self.write("pyproject.toml", '[tool.opharness]\nload = ["ops.py"]\n')
        self.write("suites/flip.toml", SUITE)
        self.write("README.md", "")
        self.git("init")

    def git(self, *words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *words], cwd=self.top, text=True).strip()

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def edit(self, extra=0, sign=-1):
        self.write("src/kernels/setting.py", f"EXTRA, SIGN = {extra}, {sign}\n")

    def commit(self, subject, extra=0, sign=-1):
        self.edit(extra, sign)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def state(self):
        """Of every file, git's and the history's too, but for the history's index."""
        files = (one for one in self.top.rglob("*") if one.is_file())
        kept = (one for one in files if "history" not in one.name)
        return {one: sha256(one.read_bytes()).digest() for one in kept}
