"""Run the examples of these pages, each page's in order and in a folder of its own.

sh      Each `thalweg` command runs. The other lines install and build, which the suites of .ci/full do.
python  A session must print what it shows. Any other block runs.
rust, c, cpp
        A block that quotes the repository's sources is checked with them. Any other is the body of a `main`.

An example that needs TensorFlow or JAX is skipped, and listed, where that is not installed.
"""

from __future__ import annotations

import argparse
import contextlib
import doctest
import re
import subprocess
import sys
import tempfile
import textwrap
from functools import cache
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^( *)```(\w+)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
NEEDS = {"thalweg verify": "tensorflow", "import jax": "jax"}


@cache
def sources() -> str:
    files = (
        file for ending in ("rs", "c") for top in ("crates", "examples") for file in (ROOT / top).rglob(f"*.{ending}")
    )
    return "".join("".join(file.read_text().split()) for file in files)


def shell(command: str) -> None:
    done = subprocess.run(["bash", "-euc", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout)


class Page:
    """It works in the current folder, which it makes look like the repository's."""

    def __init__(self, build: Path) -> None:
        self.build, self.names = build, dict[str, object]()
        for name in "crates", "examples", "python":
            Path(name).symlink_to(ROOT / name)
        Path("bin").mkdir()
        in_python = f'case $1 in verify | score) exec "{sys.executable}" -m thalweg "$@";; esac'
        for name, script in {"thalweg": f'{in_python}\nexec "{build}/thalweg" "$@"', "xdg-open": ""}.items():
            Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
            Path("bin", name).chmod(0o755)

    def sh(self, code: str) -> None:
        shell(f'export PATH="$PWD/bin:$PATH" TMPDIR="$PWD"\n{code}')

    def python(self, code: str) -> None:
        if not code.startswith(">>>"):
            Path("example.py").write_text(code)
            return shell(f'"{sys.executable}" example.py')
        session = doctest.DocTestParser().get_doctest(code, self.names, "the session", None, 0)
        if doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session, clear_globs=False).failed:
            raise RuntimeError("it prints something else")
        self.names = session.globs

    def rust(self, code: str) -> None:
        Path("example.rs").write_text(f"fn main() -> thalweg::Result<()> {{\n{code}Ok(()) }}")
        library = f'--extern thalweg="{self.build}/libthalweg.rlib" -L "{self.build}/deps"'
        shell(f"rustc --edition 2024 -D warnings example.rs {library} && ./example")

    def c(self, code: str, compiler: str = "cc -xc") -> None:
        head, _, body = code.rpartition("\n\n")
        Path("example.txt").write_text(f"{head}\nint main(void) {{\n{body}}}\n")
        shell(f"{compiler} -Wall -Werror -Ibuild example.txt -xnone build/*.a -lm -o example && ./example")

    def cpp(self, code: str) -> None:
        self.c(code, "c++ -xc++ -std=c++11")


def examples(text: str) -> list[tuple[str, str]]:
    found = []
    for _, language, indented in BLOCK.findall(text):
        code = textwrap.dedent(indented)
        if language == "sh":
            found += [(language, line) for line in code.replace("\\\n", "").splitlines() if line.startswith("thalweg ")]
        elif language == "python" or language != "text" and "".join(code.split()) not in sources():
            found.append((language, code))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", type=Path, nargs="+")
    parser.add_argument("--build", type=Path, required=True, help="the folder of the program, and of the crate's rlib")
    args = parser.parse_args()
    build, passed, failed = args.build.absolute(), 0, 0
    for path in args.pages:
        found = examples(path.read_text())
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page = Page(build)
            for language, code in found:
                if lacking := [module for mark, module in NEEDS.items() if mark in code and not find_spec(module)]:
                    print(f"{path}: an example is skipped for want of {lacking[0]}")
                    continue
                try:
                    getattr(page, language)(code)
                    passed += 1
                except RuntimeError as error:
                    print(f"{path}: this example fails:\n{textwrap.indent(code, '    ')}\n{error}")
                    failed += 1
    print(f"{passed} examples ran, and {failed} failed.")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main())
