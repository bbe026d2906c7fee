"""Checks the labels by running the code: `prove.py [NAME...]`. docs/evaluation.md lists the tools that it needs."""

import subprocess
import sys
import tempfile
from pathlib import Path

import cases


def behaves(case: cases.Case, script: str, *, should_pass: bool, fix: list[str] | None = None) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        repository = case.check_out(Path(folder))
        if fix:
            path, old, new = fix
            (repository / path).write_text((repository / path).read_text().replace(old, new))
        ran = subprocess.run(["bash", "-ec", script], cwd=repository, capture_output=True, text=True, check=False)
    if (ran.returncode == 0) != should_pass:
        print(f"This should {'pass' if should_pass else 'fail'}:\n{script}\n{ran.stdout}{ran.stderr}")
    return (ran.returncode == 0) == should_pass


def is_proven(case: cases.Case) -> bool:
    """The project's own checks pass. The proof passes too, unless there is a bug: then it takes the fix."""
    return (
        behaves(case, case.check, should_pass=True)
        and behaves(case, case.proof, should_pass=case.bug is None)
        and (case.bug is None or behaves(case, case.proof, should_pass=True, fix=case.bug.fix))
    )


def main() -> int:
    results = []
    for case in cases.load(sys.argv[1:]):
        results.append(is_proven(case))
        print("proven    " if results[-1] else "NOT PROVEN", case.name, flush=True)
    print(f"{sum(results)} of {len(results)} proven")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
