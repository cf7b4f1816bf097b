"""The ``thalweg`` program: the native one, with the two commands that are written in Python."""

from __future__ import annotations

import argparse
import json
import re
import signal
import sys
from typing import Any

import numpy as np

import thalweg
from thalweg import _native

LOAD_OPTIONS = "threads", "precision", "tags", "checkpoint", "allow_read", "allow_write", "deadline", "memory_cap"


def parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("model")
    shared.add_argument("--signature", metavar="S", help="the default is serving_default, or the only one")
    shared.add_argument("--tags", metavar="T", help="of a SavedModel's graph, with commas between")
    shared.add_argument("--checkpoint", metavar="PREFIX", help="to restore, in place of the model's own")
    shared.add_argument("--threads", type=int, metavar="N", help="to compute with; on Ray, for each actor")
    shared.add_argument("--allow-read", action="append", default=[], metavar="DIR", help="let the model read it too")
    shared.add_argument("--allow-write", action="append", default=[], metavar="DIR", help="let the model write there")
    shared.add_argument("--deadline", type=float, metavar="SECONDS", help="for loading, and for any one run")
    shared.add_argument("--memory-cap", type=_native.parse_size, metavar="SIZE", help="likewise, such as 2GiB")
    shared.add_argument("--precision", choices=("f32", "bf16"), help="of the operands of products")
    whole = argparse.ArgumentParser("thalweg")
    commands = whole.add_subparsers(required=True)

    command = commands.add_parser(
        "verify", parents=[shared], description="Compare a model's answers with TensorFlow's."
    )
    command.set_defaults(execute=verify)
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    command.add_argument(
        "--input", "-i", metavar="NAME=VALUE", help="JSON or a .npy file; or a .npz file alone", **several
    )
    command.add_argument("--tolerance", type=float, default=1e-4, help="relative to an output's largest value")
    command.add_argument("--case", default="thalweg-case", metavar="DIR", help="for the first node that differs")
    command.add_argument("--seconds", type=float, default=1, help="how long to time each for")
    command.add_argument(
        "--python", metavar="PATH", help="the interpreter that has TensorFlow; the default is this one"
    )

    command = commands.add_parser("score", parents=[shared], description="Run a model on each row of Parquet files.")
    command.set_defaults(execute=score)
    command.add_argument("data", nargs="+", help="Parquet files, or folders of them")
    command.add_argument("--save", required=True, metavar="DIR", help="a new folder for the results")
    command.add_argument("--key", metavar="COLUMN", help="copy it to the results", **several)
    command.add_argument("--column", metavar="INPUT=COLUMN", help="where the two names differ", **several)
    command.add_argument("--batch-size", type=int, default=1024, metavar="N")
    command.add_argument("--rejects", metavar="FILE", help="list bad rows there as JSON Lines, and go on")
    command.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    return whole


def verify(model: thalweg.Model, args: argparse.Namespace) -> int:
    inputs: dict[str, object] = {}
    for argument in args.input:
        name, _, value = argument.partition("=")
        if argument.endswith(".npz"):
            inputs |= np.load(argument)
        elif value:
            inputs[name] = np.load(value) if value.endswith(".npy") else json.loads(value)
        else:
            raise ValueError(f"{argument!r} is neither NAME=VALUE nor a .npz file")
    options = {name: getattr(args, name) for name in ("signature", "tolerance", "case", "seconds", "python")}
    print(report := thalweg.verify(model, inputs, **options))
    return 0 if report.passed else 1


def score(model: thalweg.Model, args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("signature", "batch_size", "rejects", "ray")}
    columns = {key: column for key, _, column in (argument.partition("=") for argument in args.column)}
    counts = thalweg.score(model, args.data, args.save, keys=args.key, columns=columns, **options)
    print(f"{counts.scored} rows scored, {counts.rejected} rejected")
    return 0


def main() -> int:
    if not {"verify", "score"} & set(sys.argv[1:2]):
        # Python's own handler would wait for the native program to return.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        return _native.main(["thalweg", *sys.argv[1:]])
    args = parser().parse_args()
    try:
        options = {name: getattr(args, name) for name in LOAD_OPTIONS}
        return int(args.execute(thalweg.load(args.model, **options), args))
    except (thalweg.errors.OpError, OSError, ValueError, ImportError) as error:
        text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(error))
        print(f"error: {text}", file=sys.stderr)
        if isinstance(error, thalweg.errors.OpError):
            words = re.findall("[A-Z][a-z]+", type(error).__name__.removesuffix("Error"))
            print(f"  status: {'_'.join(words).upper()}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
