"""Scores `fleet review`'s crew beside a single reviewer, on model-labelled changes. See docs/evaluation.md."""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import cases
from cases import Case, Json
from scores import ARMS, RULE, Review, table

BRIEFS = Path(__file__).resolve().parents[2] / "config" / "reviewers"
BAD_USAGE, INCOMPLETE = 2, 3
# `minLines` keeps it out of the crew.
SINGLE = """---
name: single
minLines: 1000000
---
There are no other reviewers. All of this is your speciality.
"""


class Refused(Exception):
    """Fleet would not start a review, so it spent nothing on it."""


def write_single_reviewer(folder: Path, crew: list[str]) -> None:
    """One reviewer with all of the crew's instructions, so that the arms differ only in how the work is shared out."""
    briefs = [(BRIEFS / f"{name}.md").read_text(encoding="utf-8").split("---\n", 2)[2] for name in crew]
    folder.mkdir(exist_ok=True)
    (folder / "single.md").write_text(SINGLE + "".join(briefs), encoding="utf-8")


def lost_report(cause: str, cost: float) -> Json:
    """For a review that left none. It may have spent its whole limit."""
    spent = {"cost_usd": cost, "unconfirmed_cost_usd": cost}
    return {"status": "failed", **spent, "files": [], "findings": [], "summary": {"findings": [], "notes": [cause]}}


def shortfall(report: Json) -> str:
    reasons = [file["reason"] for file in report["files"] if file["status"] == "unreviewed"]
    unverified = [finding["verification"] for finding in report["findings"] if not finding["verified"]]
    return next(iter(reasons + unverified + report["summary"]["notes"]), "see its report")


@dataclass
class Evaluation:
    options: argparse.Namespace
    chosen: list[Case]
    reviews: dict[str, list[Review]] = field(default_factory=lambda: {arm: [] for arm in ARMS})
    model: str = ""
    interrupted: bool = False

    def fleet(self, repository: Path, *flags: str) -> subprocess.CompletedProcess[str]:
        """Runs with a new state folder, so that nothing is reused, and with no reviewers of the operator's."""
        options, scratch = self.options, repository.parent
        command = [options.fleet, "review", "--base=HEAD~", "--format=json", f"--reviewers-dir={scratch / 'reviewers'}"]
        command += [f"--max-budget-usd={options.review_usd}", *flags]
        command += [f"--{name}={value}" for name in ("model", "effort") if (value := getattr(options, name))]
        files = {
            name: os.path.abspath(os.environ[name]) for name in ("FLEET_CONFIG", "FLEET_MODELS") if os.getenv(name)
        }
        env = os.environ | files | {"FLEET_STATE_DIR": tempfile.mkdtemp(dir=scratch)}
        ran = subprocess.run(command, cwd=repository, env=env, capture_output=True, encoding="utf-8", check=False)
        if ran.returncode == BAD_USAGE or ("--dry-run" in flags and ran.returncode):
            raise Refused(ran.stderr.strip())
        return ran

    def review(self, case: Case, arm: str, repository: Path, reviewers: list[str]) -> None:
        ran = self.fleet(repository, f"--reviewers={','.join(reviewers)}")
        try:
            report = json.loads(ran.stdout)
        except ValueError:
            report = lost_report(f"fleet ended with {ran.returncode}: {ran.stderr.strip()}", self.options.review_usd)
        review = Review(case, report)
        self.reviews[arm].append(review)
        with (self.options.out / "reviews.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps({"change": case.name, "arm": arm, "outcome": review.outcome, "report": report}), file=file)
        remark = "" if report["status"] == "complete" else f"  {report['status']}: {shortfall(report)!r}"
        print(f"{case.name:<28} {arm:<7} {review.outcome:<12} ${report['cost_usd']:.4f}{remark}", flush=True)

    def compare(self, case: Case, arms: tuple[str, ...], scratch: Path) -> None:
        repository = case.check_out(scratch)
        write_single_reviewer(scratch / "reviewers", [])
        plan = json.loads(self.fleet(repository, "--dry-run").stdout)
        if not self.model:
            self.model = plan["model"]
            print(f"The model is {self.model}.", *plan["notes"], end="\n\n", flush=True)
        crew = plan["parts"][0]["reviewers"]
        write_single_reviewer(scratch / "reviewers", crew)
        for arm in arms:
            if not self.interrupted:
                self.review(case, arm, repository, crew if arm == "crew" else ["single"])

    def reason_to_stop(self) -> str | None:
        reports = [review.report for arm in ARMS for review in self.reviews[arm]]
        if self.interrupted:
            return "it was interrupted"
        if reports and all(report["status"] == "failed" for report in reports):
            return "both reviews of the first change failed"
        # A review squeezed by what is left would not be comparable, so a change starts only if both limits fit.
        if sum(report["cost_usd"] for report in reports) + len(ARMS) * self.options.review_usd > self.options.total_usd:
            return "the next change could have passed --total-usd"
        return None

    def run(self) -> str | None:
        """Returns why it stopped early, if it did."""
        for index, case in enumerate(self.chosen):
            if reason := self.reason_to_stop():
                return reason
            with tempfile.TemporaryDirectory() as scratch:
                # The second arm may read what the first left in the prompt cache, so they take turns.
                self.compare(case, ARMS[::-1] if index % 2 else ARMS, Path(scratch))
        return None

    def conclude(self, reason: str | None) -> int:
        reviews = [review for arm in ARMS for review in self.reviews[arm]]
        unfinished = sum(review.report["status"] != "complete" for review in reviews)
        left_out = len(ARMS) * len(self.chosen) - len(reviews)
        lines = [f"{self.model}, effort {self.options.effort or 'as configured'}, on model-labelled changes:"]
        lines += [table(self.reviews)]
        if unfinished:
            lines += [f"INCOMPLETE: partial or failed reviews: {unfinished}."]
        if left_out:
            lines += [f"INCOMPLETE: reviews not run: {left_out}, because {reason or 'it was interrupted'}."]
        summary = "\n\n".join(lines)
        print(f"\n{summary}\n\nThe scores and every report are in {self.options.out}")
        (self.options.out / "scores.md").write_text(f"{summary}\n", encoding="utf-8")
        return INCOMPLETE if unfinished or left_out else 0


def dollars(text: str) -> float:
    if not 0 < (amount := float(text)) < math.inf:
        raise ValueError(text)
    return amount


def parse_options() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the changes whose names start so")
    parser.add_argument("--fleet", type=os.path.abspath, required=True, help="the program to score")
    parser.add_argument("--out", type=Path, required=True, help="where to make a folder for this run's results")
    parser.add_argument("--total-usd", type=dollars, default=30, help="the cap on the whole run (default: 30)")
    parser.add_argument("--review-usd", type=dollars, default=2, help="the cap on each review (default: 2)")
    parser.add_argument("--model", help="as for `fleet review`")
    parser.add_argument("--effort", help="as for `fleet review`")
    options = parser.parse_args()
    if options.total_usd < len(ARMS) * options.review_usd:
        parser.error("--total-usd must be at least twice --review-usd, since each change is reviewed twice")
    try:
        return options, cases.load(options.names)
    except LookupError as error:
        parser.error(str(error))


def main() -> int:
    options, chosen = parse_options()
    options.out /= f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.getpid()}"
    seeded = sum(case.bug is not None for case in chosen)
    print(f"Scoring {seeded} changes with a seeded bug and {len(chosen) - seeded} clean ones, all model-labelled.")
    print(f"This spends at most ${options.total_usd:.2f}, and ${options.review_usd:.2f} on one review.")
    print(RULE, flush=True)
    evaluation = Evaluation(options, chosen)
    # Ctrl-C reaches Fleet too, which then reports what it has found and spent.
    signal.signal(signal.SIGINT, lambda *_: setattr(evaluation, "interrupted", True))
    try:
        options.out.mkdir(parents=True)
        reason = evaluation.run()
    except (Refused, OSError, subprocess.CalledProcessError) as error:
        reason = None if evaluation.interrupted else str(error)
        if reason and not any(evaluation.reviews.values()):
            print(f"Nothing was scored: {reason}\nSee docs/evaluation.md.", file=sys.stderr)
            return BAD_USAGE
    return evaluation.conclude(reason)


if __name__ == "__main__":
    sys.exit(main())
