"""Runs a script in the sqlite3 CLI, and splits the output by statement."""

import os
import re
import sqlite3
import subprocess

from support import LIBRARY

SQLITE3 = os.environ.get("SQLITE3", "sqlite3").split()
IS_WINDOWS_SHELL = SQLITE3[-1].endswith(".exe")
SHELL_LIBRARY = LIBRARY.with_suffix(".dll") if IS_WINDOWS_SHELL else LIBRARY
NULL_DEVICE = "NUL" if IS_WINDOWS_SHELL else os.devnull
STEP_SEPARATOR = "-=next=-"


def split_script(script):
    """Splits into statements and dot commands, each with the comments and blank lines before it."""
    steps, text, code = [], "", ""
    for line in script.splitlines(keepends=True):
        text += line
        if code or (line.strip() and not line.startswith("--")):
            code += line
        if code.startswith(".") or sqlite3.complete_statement(code):
            steps.append((text, code))
            text = code = ""
    assert not code, f"unfinished statement: {code}"
    return steps


def normalize_errors(output):
    """Removes the error prefix, result code and position marker, which vary by CLI release."""
    output = re.sub(r"(?m)^  .*\n.*(\^--- error here|error here ---\^)\n", "", output)
    prefix = r"(?m)^(?:Error:? near|Runtime error near|Parse error near) line \d+: "
    return re.sub(prefix + r"(.*?)(?: \(\d+\))?$", r"Error: \1", output)


def run_shell(script, directory, *arguments):
    """Runs `script` in `directory`, where `.load bloom` and `.load ./bloom` find the library."""
    if not (directory / SHELL_LIBRARY.name).exists():
        (directory / SHELL_LIBRARY.name).symlink_to(SHELL_LIBRARY)
    result = subprocess.run(
        [*SQLITE3, "-batch", "-init", NULL_DEVICE, *arguments],
        input=script.encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=directory,
        env={**os.environ, "LD_LIBRARY_PATH": str(directory)},
        timeout=300,
    )
    output = result.stdout.decode()
    if IS_WINDOWS_SHELL:
        output = output.replace("\r\n", "\n")
    output = normalize_errors(output)
    assert result.returncode in (0, 1), output
    return output


def run_steps(steps, directory):
    """Returns the output of each of `steps`."""
    script = (
        "".join(f".print {STEP_SEPARATOR}\n{code}" for _, code in steps)
        + f".print {STEP_SEPARATOR}\n"
    )
    _, *outputs, trailing_output = run_shell(script, directory).split(STEP_SEPARATOR + "\n")
    assert len(outputs) == len(steps) and not trailing_output, trailing_output
    return outputs
