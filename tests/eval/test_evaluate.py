"""The scorer, on the real `fleet review` and a scripted model whose answers are known."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import cases
import pytest
from harness import DONE, FLEET, HELD, World, fail, say, together, until_sync, use
from scores import wilson

SCRIPT = Path(__file__).with_name("evaluate.py")
# The longest key that a prompt holds chooses the reply. A verifier's outdoes the ends of the diffs below.
VERIFIER = "Try to refute this claim, then call Verdict. At most 15 of your replies may call tools, Verdict included."
CONFIRM = [use("Verdict", confirmed=True, reason="So it is."), DONE]


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as world:
        yield world


def command(*arguments):
    return sys.executable, SCRIPT, f"--fleet={FLEET}", "--out=results", *arguments


def rows(output):
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines() if line.startswith("|")]
    return {name: (crew, single) for name, crew, single in cells}


def outcomes(world):
    (file,) = world.work.glob("results/*/reviews.jsonl")
    return {(it["change"], it["arm"]): it["outcome"] for it in map(json.loads, file.read_text().splitlines())}


def asked(reviewer, name):
    """Words that only this reviewer's prompt for this change has: the end of its last file, and what follows."""
    last_row = (cases.FOLDER / f"{name}.patch").read_text().splitlines()[-1][1:]
    return f"{last_row[-40:]}\n</diff>\nYou are the {reviewer} reviewer"


def finding(path, quote, body, severity="high"):
    return use("ReportFinding", path=path, line=1, quote=quote, severity=severity, title=body[:60], body=body)


def test_scores_match_known_answers(world):
    backup, prune, accounts = "ops/compressed-backups", "ops/release-pruning", "shop/closed-accounts"
    preview, labels, packing = "ops/release-comparison", "ops/title-labels", "shop/packing-list"
    pipefail = finding("bin/backup", "pg_dump --no-owner | gzip", "Without pipefail a bad dump is kept.")
    untested = finding("bin/prune", "sort --reverse", "Nothing tests this.")
    upsert = finding("queries/checkout/save_customer.sql", "ON CONFLICT", "The upsert has no index.")
    stray = finding("queries/support/close_account.sql", "RETURNING id", "It returns too little.")
    alarms = finding("bin/preview", "rm -rf", "Deletes all."), finding("bin/preview", "status=0", "A poor name.", "low")
    refusal = fail(400, "invalid_request_error")
    model = world.script(
        say("Nothing to report.", output_tokens=1000),
        **{
            VERIFIER: CONFIRM,
            asked("correctness", backup): [pipefail, DONE],
            asked("single", backup): [pipefail, DONE],
            asked("correctness", prune): [untested, DONE],
            asked("single", prune): [refusal],
            asked("security", accounts): [together(upsert, stray), DONE],
            asked("security", preview): [together(*alarms), DONE],
            asked("security", labels): [refusal],
        },
    )
    ran = world.run(*command(backup, prune, accounts, preview, labels, packing))

    assert ran.returncode == 3, ran.stdout + ran.stderr
    expected = {
        backup: ("found", "found"),
        prune: ("missed", "unfinished"),
        accounts: ("found", "missed"),
        preview: ("false alarm", "quiet"),
        labels: ("unfinished", "quiet"),
        packing: ("quiet", "quiet"),
    }
    assert outcomes(world) == {
        (name, arm): outcome for name, both in expected.items() for arm, outcome in zip(["crew", "single"], both)
    }
    scores = rows(ran.stdout)
    assert {name: both for name, both in scores.items() if not name.startswith("Cost")} == {
        "": ("crew", "single"),
        "---": ("---", "---"),
        "Bugs found": ("2 of 3", "1 of 3"),
        "Recall (95% interval)": ("67% (21%-94%)", "33% (6%-79%)"),
        "Found, of easy bugs": ("0 of 0", "0 of 0"),
        "Found, of medium bugs": ("1 of 2", "1 of 2"),
        "Found, of hard bugs": ("1 of 1", "0 of 1"),
        "Found, of bugs that involve other files": ("1 of 2", "0 of 2"),
        "Bugs missed by a complete review": ("1", "1"),
        "Bugs missed by an unfinished review": ("0", "1"),
        "Other findings on seeded changes": ("2", "0"),
        "Of those, near the bug": ("1", "0"),
        "Clean changes with a false alarm": ("1 of 3", "0 of 3"),
        "Clean changes complete and quiet": ("1", "3"),
        "Clean changes unfinished": ("1", "0"),
        "False alarms": ("2", "0"),
        "False alarms above low severity": ("1", "0"),
        "Reviews complete, partial, failed": ("5, 1, 0", "5, 0, 1"),
        "Of that, unconfirmed": ("$0.0000", "$0.0000"),
    }
    cost, each, per_bug = (
        [float(it[1:]) for it in scores[f"Cost{row}"]] for row in ["", " per review", " per bug found"]
    )
    assert sum(cost) == pytest.approx(model.bill, abs=1e-4) and cost[0] > cost[1] > 0
    assert each + per_bug == pytest.approx([cost[0] / 6, cost[1] / 6, cost[0] / 2, cost[1]], abs=1e-4)
    assert "INCOMPLETE: partial or failed reviews: 2." in ran.stdout
    assert rows(next(world.work.glob("results/*/scores.md")).read_text()) == scores


def test_the_single_reviewer_has_the_crews_briefs_and_the_model_sees_no_label(world):
    model = world.script(DONE)
    (case,) = cases.load(["ops/compressed-backups"])
    ran = world.run(*command(case.name, "--model=opus"))

    assert ran.returncode == 0 and "INCOMPLETE" not in ran.stdout, ran.stdout + ran.stderr
    *crew, single = model.calls
    assert len(crew) == 2 and "You are the single reviewer" in single["prompt"]
    assert all(call["prompt"].partition("may call tools.")[2].strip() in single["prompt"] for call in crew)
    assert all("opus" in call["model"] for call in model.calls)
    assert not any(secret in json.dumps(model.calls) for secret in [case.change, case.bug.what, "tests/eval"])


def test_the_cap_is_stated_first_and_holds(world):
    model = world.script(say("Nothing to report.", output_tokens=4000))
    ran = world.run(*command("--total-usd=1.3", "--review-usd=0.5"))

    assert "This spends at most $1.30" in ran.stdout.splitlines()[1]
    assert 0.3 < model.bill <= 1.3
    assert ran.returncode == 3
    assert f"not run: {60 - len(outcomes(world))}, because the next change could have passed --total-usd" in ran.stdout


def test_a_model_that_refuses_everything_ends_the_run_early(world):
    world.script(fail(401, "authentication_error"))
    ran = world.run(*command())
    assert ran.returncode == 3 and list(outcomes(world).values()) == ["unfinished"] * 2
    assert "not run: 58, because both reviews of the first change failed" in ran.stdout


def test_a_review_that_is_killed_fails_and_counts_its_whole_limit(world):
    world.script(DONE)
    dying = world.work / "dying"
    dying.write_text(f'#!/bin/sh\ncase "$*" in *=single*) kill -9 $$ ;; esac\nexec "{FLEET}" "$@"\n')
    dying.chmod(0o755)
    ran = world.run(*command("ops/title-labels", "--fleet=dying"))
    scores = rows(ran.stdout)
    assert ran.returncode == 3 and scores["Clean changes complete and quiet"] == ("1", "0")
    assert scores["Cost"][1] == scores["Of that, unconfirmed"][1] == "$2.0000"


def test_ctrl_c_keeps_what_was_scored(world):
    model = world.script(DONE, **{"You are the single reviewer": [HELD]})
    settings = {"cwd": world.work, "env": world.env, "stdout": subprocess.PIPE, "text": True}
    process = world.enter_context(subprocess.Popen(command(), start_new_session=True, **settings))
    world.callback(process.kill)
    until_sync(lambda: any("You are the single reviewer" in call["prompt"] for call in model.calls))
    os.killpg(process.pid, signal.SIGINT)
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 3 and "not run: 58, because it was interrupted" in output
    assert [outcome == "unfinished" for outcome in outcomes(world).values()] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "key", "words"),
    [
        ([], {"ANTHROPIC_API_KEY": ""}, "Nothing was scored: fleet: ANTHROPIC_API_KEY is not set"),
        (["--model=unheard-of"], {}, "has no price"),
        (["--total-usd=nan"], {}, "invalid dollars value"),
        (["--total-usd=3"], {}, "at least twice --review-usd"),
        (["nothing"], {}, "no change is named nothing"),
    ],
)
def test_a_bad_start_is_explained_and_spends_nothing(world, arguments, key, words):
    model = world.script(DONE)
    process = world.start(*command(*arguments), env=key)
    output, errors = process.communicate(timeout=60)
    assert process.returncode == 2 and words in errors.decode()
    assert b"|" not in output and model.calls == []


def test_the_interval_of_recall():
    assert wilson(15, 20) == pytest.approx((0.5313, 0.8881), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
