"""The command line as a process of its own."""

import subprocess
import sys


def in_new_process(setup, *arguments, under=(), **options):
    """`setup` is Python that runs first, and `under` a program that runs Python."""
    code = f"import sys\n{setup}\nfrom thyroscope.cli import main\nmain(sys.argv[1:])"
    command = [*under, sys.executable, "-c", code, *arguments]
    return subprocess.run([*map(str, command)], capture_output=True, text=True, **options)


def without(*modules):
    return f"sys.modules.update(dict.fromkeys({modules}))"
