"""Write the typed functions for ops, in Rust and in Python, from the op definitions that Thalweg embeds.

It takes the path of the `thalweg` program, which says which ops run. A function that has been released must stay.
"""

from __future__ import annotations

import json
import keyword
import math
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from tensorflow.core.framework import op_def_pb2

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Written by scripts/op_builders.py."
# These belong to a graph's structure or to TensorFlow's own workings.
HIDDEN = re.compile("_|Debug|Xla|Copy|Host|Placeholder")
RUST_KEYWORDS = {"as", "box", "const", "else", "fn", "if", "in", "loop", "match", "mod", "move", "ref", "type", "where"}
# For each kind of attribute, its type in Rust and in Python.
TYPES = {
    "int": ("i64", "int"),
    "float": ("f32", "float"),
    "bool": ("bool", "bool"),
    "string": ("&str", "str"),
    "type": ("DType", "DTypeLike"),
    "shape": ("Option<&[Option<usize>]>", "Shape"),
}
# A message of op_def.proto.
Definition = Any


def small_letters(name: str) -> str:
    """`Conv2DBackpropInputV2` becomes `conv2d_backprop_input_v2`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^_])(?=[A-Z][a-z]|V\d)", "_", name).lower()


def spelled(name: str, is_keyword: bool) -> str:
    return f"{name}_" if is_keyword else name


def is_list(arg: Definition) -> bool:
    return bool(arg.number_attr or arg.type_list_attr)


def type_of(attr: Definition, language: int) -> str:
    element = TYPES[attr.type.removeprefix("list(").removesuffix(")")][language]
    return (f"&[{element}]", f"Sequence[{element}]")[language] if attr.type.startswith("list") else element


def attributes(op: Definition) -> tuple[list[Definition], list[Definition]]:
    """Those that the inputs do not imply: the required ones, and those that have defaults."""
    implied = {name for arg in op.input_arg for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
    attrs = [attr for attr in op.attr if attr.name not in implied]
    return [a for a in attrs if not a.HasField("default_value")], [a for a in attrs if a.HasField("default_value")]


def in_rust(op: Definition) -> str:
    def name(text: str) -> str:
        return spelled(small_letters(text), small_letters(text) in RUST_KEYWORDS)

    inputs = ", ".join(f"{name(arg.name)}: {'inputs' if is_list(arg) else 'input'}" for arg in op.input_arg)
    required, optional = (
        ", ".join(f'{name(attr.name)} as "{attr.name}": {type_of(attr, 0)}' for attr in attrs)
        for attrs in attributes(op)
    )
    count = len(op.output_arg)
    outputs = {0: "Result<()>", 1: "Value"}.get(count, f"[Value; {count}]")
    outputs = "Result<Vec<Value>>" if any(map(is_list, op.output_arg)) else outputs
    return f"op! {{ {name(op.name)} {op.name}({inputs}; {required}) -> {outputs} {{{optional}}} }}"


def option(attr: Definition) -> str:
    """A default that is not a plain number, truth or text is spelled None."""
    value = attr.default_value
    plain = {"int": value.i, "bool": value.b, "string": value.s.decode()}
    if attr.type == "float" and math.isfinite(value.f):
        plain["float"] = float(f"{value.f:.7g}")
    return f"{type_of(attr, 1)} = {plain[attr.type]!r}" if attr.type in plain else f"{type_of(attr, 1)} | None = None"


def in_python(op: Definition) -> str:
    def name(text: str) -> str:
        return spelled(text, keyword.iskeyword(text))

    required, optional = attributes(op)
    parameters = [f"{name(arg.name)}: {'Sequence[Operand]' if is_list(arg) else 'Operand'}" for arg in op.input_arg]
    parameters += [f"{name(attr.name)}: {type_of(attr, 1)}" for attr in required]
    parameters += ["*"] * bool(optional) + [f"{name(attr.name)}: {option(attr)}" for attr in optional]
    outputs = ["list[Value]" if is_list(arg) else "Value" for arg in op.output_arg] or ["None"]
    returned = outputs[0] if len(outputs) == 1 else f"tuple[{', '.join(outputs)}]"
    heading = f"def {name(small_letters(op.name))}({', '.join(parameters)}) -> {returned}"
    return f'{heading}: return _call("{op.name}", locals())'


def is_offered(op: Definition) -> bool:
    has_references = any(arg.is_ref for arg in (*op.input_arg, *op.output_arg))
    has_functions = any("func" in attr.type for attr in op.attr)
    return not (HIDDEN.match(op.name) or has_references or has_functions or op.HasField("deprecation"))


PYTHON_HEADER = f'''"""TensorFlow's ops, on values, with the parameters of ``tf.raw_ops``. {NOTICE}"""

# ruff: noqa: E501
# fmt: off
# mypy: disable-error-code="no-any-return"
from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from thalweg._computing import call as _call

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from thalweg._computing import Operand, Value

    Shape = Sequence[int | None] | None

'''


def main() -> None:
    listed = json.loads(subprocess.run([sys.argv[1], "ops", "--json"], check=True, capture_output=True).stdout)
    running = {op["name"] for op in listed if op["family"] != "structure"} | {"Identity"}
    defined = op_def_pb2.OpList.FromString((ROOT / "crates/graph/src/op_definitions.pb").read_bytes()).op
    ops = [op for op in defined if op.name in running and is_offered(op)]
    (ROOT / "crates/thalweg/src/ops/table.rs").write_text("\n".join([f"// {NOTICE}", *map(in_rust, ops), ""]))
    (ROOT / "python/thalweg/ops.py").write_text(PYTHON_HEADER + "\n".join([*map(in_python, ops), ""]))
    print(f"{len(ops)} ops")


if __name__ == "__main__":
    main()
