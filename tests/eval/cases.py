"""The labelled changes, and the repositories that they are reviewed in. docs/evaluation.md describes the files."""

import hashlib
import os
import re
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent / "cases"
# How far from a labelled line a finding may be. A bug's cause and its fix are often a few lines apart.
SLACK_LINES = 5

Json = dict[str, Any]


@dataclass(frozen=True)
class Bug:
    kind: str
    difficulty: str
    what: str
    words: str
    lines: list[Json]
    fix: list[str]
    outside: tuple[str, ...] = ()

    def is_near(self, finding: Json) -> bool:
        return finding["path"] in self.outside or any(
            (finding["path"], finding["side"]) == (span["path"], span["side"])
            and finding["start_line"] <= span["last"] + SLACK_LINES
            and finding["end_line"] >= span["first"] - SLACK_LINES
            for span in self.lines
        )

    def is_found_by(self, finding: Json) -> bool:
        text = f"{finding['title']} {finding['body']}"
        return self.is_near(finding) and bool(re.search(self.words, text, re.IGNORECASE | re.DOTALL))


@dataclass(frozen=True)
class Case:
    project: str
    change: str
    title: str
    check: str
    proof: str
    bug: Bug | None

    @property
    def name(self) -> str:
        return f"{self.project}/{self.change}"

    def check_out(self, parent: Path) -> Path:
        """Makes a repository whose last commit is the change. Nothing of the labels goes into it."""
        repository = parent / self.project
        repository.mkdir()
        git(repository, "init", "--initial-branch=main")
        for patch, message in [("base", "Initial commit"), (self.change, self.title)]:
            git(repository, "apply", "--index", str(FOLDER / self.project / f"{patch}.patch"))
            git(repository, "commit", "--message", message)
        return repository


def git(repository: Path, *arguments: str) -> str:
    command = ["git", "-c", "user.name=Developer", "-c", "user.email=developer@example.com", *arguments]
    # With no home, the user's hooks, signing and line endings stay out of it.
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(command, cwd=repository, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def load(prefixes: list[str]) -> list[Case]:
    """The cases whose names start with one of these, or all. The order is fixed but mixed, so a part is a fair sample."""
    cases = []
    for file in FOLDER.glob("*/labels.toml"):
        labels = tomllib.loads(file.read_text(encoding="utf-8"))
        for change, label in labels["changes"].items():
            bug = Bug(**label["bug"]) if "bug" in label else None
            cases.append(Case(file.parent.name, change, label["title"], labels["check"], label["proof"], bug))
    for prefix in prefixes:
        if not any(case.name.startswith(prefix) for case in cases):
            raise LookupError(f"no change is named {prefix}; there are {', '.join(sorted(c.name for c in cases))}")
    chosen = [case for case in cases if case.name.startswith(tuple(prefixes) or "")]
    return sorted(chosen, key=lambda case: hashlib.sha256(case.name.encode()).digest())
