"""Running the `gpukit` command as a user does."""

import subprocess
import sys


def gpukit(*arguments, stdin=None):
    """The standard output of a command that must succeed."""
    result = _run(arguments, stdin)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(*arguments):
    """The message of a command that must fail without a traceback."""
    result = _run(arguments, None)
    assert result.returncode != 0, result.stdout
    assert "Traceback" not in result.stderr, result.stderr
    return result.stderr


def _run(arguments, stdin):
    command = [sys.executable, "-m", "gpukit", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
