"""Check that the crates depend on each other only as the table in docs/architecture.md says."""

from __future__ import annotations

import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def allowed() -> dict[str, set[str]]:
    """For each crate, those that it may use. A row may name only the rows above it."""
    table = (ROOT / "docs/architecture.md").read_text().partition("## Crates")[2].partition("\n## ")[0]
    below: dict[str, set[str]] = {}
    for crate, uses in re.findall(r"^\| `(\w+)` \|.*\|([^|]*)\|$", table, re.MULTILINE):
        below[crate] = {lower for name in re.findall(r"\w+", uses) for lower in (name, *below[name])}
    return below


def main() -> int:
    below, faults = allowed(), []
    for manifest in sorted(ROOT.glob("crates/*/Cargo.toml")):
        crate, names = manifest.parent.name, tomllib.loads(manifest.read_text())["dependencies"]
        used = {name.removeprefix("thalweg-") for name in names if name.startswith("thalweg")}
        faults += (
            [f"{crate} has no row"] if crate not in below else [f"{crate} uses {it}" for it in used - below[crate]]
        )
    for fault in faults:
        print(f"against docs/architecture.md: {fault}", file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
