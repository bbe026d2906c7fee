"""What a review counts as, and the table of totals."""

import math
from collections import Counter
from dataclasses import dataclass

from cases import SLACK_LINES, Bug, Case, Json

ARMS = ("crew", "single")
RULE = f"""A bug is found if a finding is within {SLACK_LINES} lines of its label, or in another file that it involves,
and has the label's words. Any finding on a clean change is a false alarm. A review that is not complete is never quiet."""


@dataclass(frozen=True)
class Review:
    case: Case
    report: Json

    @property
    def findings(self) -> list[Json]:
        return [*self.report["findings"], *self.report["summary"]["findings"]]

    @property
    def outcome(self) -> str:
        bug = self.case.bug
        if bug and any(map(bug.is_found_by, self.findings)):
            return "found"
        if not bug and self.findings:
            return "false alarm"
        if self.report["status"] != "complete":
            return "unfinished"
        return "missed" if bug else "quiet"


def wilson(hits: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    z = 1.96
    centre, spread = hits + z * z / 2, z * math.sqrt(hits * (total - hits) / total + z * z / 4)
    return max(0, centre - spread) / (total + z * z), (centre + spread) / (total + z * z)


def recall(hits: int, total: int) -> str:
    return "{:.0%} ({:.0%}-{:.0%})".format(hits / total, *wilson(hits, total)) if total else "-"


def column(reviews: list[Review]) -> dict[str, str]:
    """One arm's totals, by the name of their row."""
    seeded: list[tuple[Bug, Review]] = [(review.case.bug, review) for review in reviews if review.case.bug]
    clean = [review for review in reviews if not review.case.bug]
    on_seeded, on_clean = Counter(review.outcome for _, review in seeded), Counter(review.outcome for review in clean)
    statuses = Counter(review.report["status"] for review in reviews)
    alarms = [finding for review in clean for finding in review.findings]
    others = [(bug, it) for bug, review in seeded for it in review.findings if not bug.is_found_by(it)]
    cost = sum(review.report["cost_usd"] for review in reviews)

    def found_among(bugs: list[Review]) -> str:
        return f"{sum(review.outcome == 'found' for review in bugs)} of {len(bugs)}"

    return {
        "Bugs found": found_among([review for _, review in seeded]),
        "Recall (95% interval)": recall(on_seeded["found"], len(seeded)),
        **{
            f"Found, of {level} bugs": found_among([review for bug, review in seeded if bug.difficulty == level])
            for level in ("easy", "medium", "hard")
        },
        "Found, of bugs that involve other files": found_among([review for bug, review in seeded if bug.outside]),
        "Bugs missed by a complete review": str(on_seeded["missed"]),
        "Bugs missed by an unfinished review": str(on_seeded["unfinished"]),
        "Other findings on seeded changes": str(len(others)),
        "Of those, near the bug": str(sum(bug.is_near(finding) for bug, finding in others)),
        "Clean changes with a false alarm": f"{on_clean['false alarm']} of {len(clean)}",
        "Clean changes complete and quiet": str(on_clean["quiet"]),
        "Clean changes unfinished": str(on_clean["unfinished"]),
        "False alarms": str(len(alarms)),
        "False alarms above low severity": str(sum(finding["severity"] != "low" for finding in alarms)),
        "Reviews complete, partial, failed": ", ".join(str(statuses[it]) for it in ("complete", "partial", "failed")),
        "Cost": f"${cost:.4f}",
        "Of that, unconfirmed": f"${sum(review.report['unconfirmed_cost_usd'] for review in reviews):.4f}",
        "Cost per review": f"${cost / len(reviews):.4f}" if reviews else "-",
        "Cost per bug found": f"${cost / on_seeded['found']:.4f}" if on_seeded["found"] else "-",
    }


def table(reviews: dict[str, list[Review]]) -> str:
    """In Markdown, and lined up for a terminal."""
    columns = [column(reviews[arm]) for arm in ARMS]
    rows = [["", *ARMS], ["---"] * 3, *([name, *(it[name] for it in columns)] for name in columns[0])]
    return "\n".join("| {:<39} | {:<15} | {:<15} |".format(*row) for row in rows)
