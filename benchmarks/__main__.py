"""`make bench ARGS="NAME OPTIONS"` runs one benchmark. With no name, those that need only this checkout run."""

import importlib
import pkgutil
import sys
from pathlib import Path

BY_DEFAULT = ("scan", "floors", "stream")

if __name__ == "__main__":
    known = [
        found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)]) if found.name[0] != "_"
    ]
    arguments = sys.argv[1:]
    named = [arguments.pop(0)] if arguments and not arguments[0].startswith("-") else BY_DEFAULT
    if not set(named) <= set(known):
        sys.exit(f"there is no benchmark called {named[0]}; there are {', '.join(known)}")
    for name in named:
        importlib.import_module(f"benchmarks.{name}").main(arguments)
