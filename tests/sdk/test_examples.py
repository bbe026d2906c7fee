"""The programs in examples/, and the check from a shell."""

import json
import sys
from pathlib import Path

import pytest
from harness import DONE, delegate, fail, say, until_sync, use

EXAMPLES = Path(__file__).parent / "examples"
READ = use("Read", file_path="notes.txt")


@pytest.mark.parametrize("background", [False, True])
def test_the_orchestrator_prints_one_success_marker(world, background):
    world.script(
        delegate("SURVEY", "researcher", background),
        use("Bash", command="rm -rf notes.txt"),
        delegate("DRAFT", "writer", background),
        DONE,
        SURVEY=[READ, say("Two words.")],
        DRAFT=[use("Write", file_path="SUMMARY.md", content="Two words."), say("Written.")],
    )
    done = world.run(sys.executable, EXAMPLES / "orchestrator.py")
    assert done.stdout.splitlines() == ["[guard] refused: rm -rf notes.txt", "[fleet] is_error=False"], done.stderr
    assert done.returncode == 0
    assert sorted(path.name for path in world.work.iterdir()) == ["SUMMARY.md", "notes.txt"]


def test_three_reviewers_run_at_once_and_one_may_fail(world):
    held = READ | {"gate": "all"}
    model = world.script(naming=[held, say("Clear.")], security=[held, say("Safe.")], coverage=[held])
    bot = world.start(sys.executable, EXAMPLES / "reviewers.py")
    bot.stdin.write(b"+beta\n")
    bot.stdin.close()
    until_sync(lambda: [call["ending"] for call in model.calls] == ["Open"] * 3)
    model.open("all")
    assert json.load(bot.stdout) == {"naming": "Clear.", "security": "Safe.", "coverage": "unfinished: error_max_turns"}


@pytest.mark.parametrize(
    ("reply", "printed"),
    [
        (say("pong"), "result\nsuccess\nfalse\n"),
        (fail(401, "authentication_error"), "result\nerror_during_execution\ntrue\n"),
    ],
)
def test_the_envelope_through_jq(world, reply, printed):
    world.script(reply)
    line = "fleet -p 'reply with exactly: pong' --output-format json | jq -r '.type, .subtype, .is_error'"
    assert world.run("sh", "-c", line).stdout == printed
