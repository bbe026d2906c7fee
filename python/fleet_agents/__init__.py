"""Finds the `fleet` program that this package installed."""

from importlib.metadata import files
from pathlib import Path


def cli_path() -> Path:
    """The value for `ClaudeAgentOptions(cli_path=...)`. It needs no activated environment."""
    (program,) = (file for file in files("fleet-agents") or [] if file.name == "fleet")
    return Path(program.locate()).resolve()
