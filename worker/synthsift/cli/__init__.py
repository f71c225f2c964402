"""One file a command. Each imports its heavy libraries when it runs, so that `--help` is quick."""

import importlib
import pkgutil
import sys

from synthsift.cli.app import app
from synthsift.errors import SynthsiftError


def main() -> None:
    for command in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{command.name}")
    try:
        app(prog_name="synthsift")
    except SynthsiftError as error:
        print(f"synthsift: {error}", file=sys.stderr)
        sys.exit(2)
