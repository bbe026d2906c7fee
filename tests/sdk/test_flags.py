"""Every flag that either SDK emits, in both forms."""

import json
import uuid

import pytest
from harness import DONE, FLEET, ROOT, SCHEMA, STREAMING, WRITE, delegate, fail, use

PROMPT = json.dumps({"type": "user", "message": {"role": "user", "content": "Go."}}) + "\n"
SESSION = str(uuid.UUID(int=7, version=4))
MIGRATING = (ROOT / "docs/migrating.md").read_text()
both_forms = pytest.mark.parametrize("joined", [True, False], ids=["joined", "apart"])


class Outcome:
    def __init__(self, world, joined, flag, value, *more):
        spelt = [flag] if value is None else [f"{flag}={value}"] if joined else [flag, value]
        self.done = world.run(FLEET, *spelt, *STREAMING, *more, given=PROMPT)
        self.lines = [json.loads(line) for line in self.done.stdout.splitlines()]
        assert self.lines, self.done.stderr
        self.init, self.result, self.calls = self.lines[0], self.lines[-1], world.model.calls
        self.wrote = (world.work / "new.txt").exists()


GONE = json.dumps({"mcpServers": {"gone": {"command": "./missing"}}})
HONOURED = [
    ("--system-prompt", "- Be brief.", lambda it: it.calls[0]["system"].startswith("- Be brief.")),
    ("--system-prompt", "", lambda it: it.result["subtype"] == "success"),
    ("--system-prompt-file", "notes.txt", lambda it: it.calls[0]["system"].startswith("alpha")),
    ("--append-system-prompt", "Be brief.", lambda it: it.calls[0]["system"].index("Be brief.") > 0),
    ("--tools", "Read,Grep", lambda it: sorted(it.calls[0]["tools"]) == ["Grep", "Read"]),
    ("--tools", "", lambda it: it.calls[0]["tools"] == []),
    ("--tools", "default", lambda it: "Bash" in it.calls[0]["tools"]),
    ("--allowedTools", "Bash(npm run *),Write", lambda it: it.wrote),
    ("--disallowedTools", "Bash,Edit", lambda it: not {"Bash", "Edit"} & set(it.calls[0]["tools"])),
    ("--max-budget-usd", "1e-05", lambda it: it.result["subtype"] == "error_max_budget_usd"),
    ("--model", "haiku", lambda it: "haiku" in it.calls[0]["model"]),
    ("--effort", "low", lambda it: it.calls[0]["body"]["output_config"]["effort"] == "low"),
    ("--thinking", "adaptive", lambda it: it.calls[0]["body"]["thinking"]["type"] == "adaptive"),
    ("--permission-mode", "acceptEdits", lambda it: it.wrote),
    ("--permission-mode", "manual", lambda it: it.init["permissionMode"] == "default"),
    ("--permission-prompt-tool", "stdio", lambda it: "callback" in it.calls[1]["results"][0]["text"]),
    ("--permission-prompts", "host", lambda it: "callback" in it.calls[1]["results"][0]["text"]),
    ("--permission-prompts", "none", lambda it: "callback" not in it.calls[1]["results"][0]["text"]),
    ("--session-id", SESSION, lambda it: it.result["session_id"] == SESSION),
    ("--settings", '{"permissions": {"allow": ["Write"]}}', lambda it: it.wrote),
    ("--setting-sources", "project", lambda it: "HOUSE RULE" in json.dumps(it.calls[0]["body"])),
    ("--setting-sources", "", lambda it: "HOUSE RULE" not in json.dumps(it.calls[0]["body"])),
    ("--mcp-config", GONE, lambda it: it.init["mcp_servers"][0]["name"] == "gone"),
    ("--json-schema", json.dumps(SCHEMA), lambda it: "StructuredOutput" in it.calls[0]["tools"]),
    ("--agent-teams", None, lambda it: "SendMessage" in it.calls[0]["tools"]),
    ("--include-partial-messages", None, lambda it: any(line["type"] == "stream_event" for line in it.lines)),
]
IGNORED = [
    ("--allow-dangerously-skip-permissions", None),
    ("--await-initialize", None),
    ("--betas", "context-1m-2025-08-07"),
    ("--debug", None),
    ("--debug-file", "debug.log"),
    ("--include-hook-events", None),
    ("--initialize-fields", "mcpServers"),
    ("--max-thinking-tokens", "8000"),
    ("--thinking-display", "summarized"),
]
REFUSED = [
    ("--agent", "scout"),
    ("--betas", "some-beta"),
    ("--managed-settings", "{}"),
    ("--permission-prompt-tool", "mcp__desk__approve"),
    ("--plugin-dir", "."),
    ("--plugin-dir-no-mcp", "."),
    ("--project-config-root", "."),
    ("--resume-drops-turn", SESSION),
    ("--resume-session-at", SESSION),
    ("--session-mirror", None),
    ("--task-budget", "50000"),
]


@both_forms
@pytest.mark.parametrize(("flag", "value", "holds"), HONOURED, ids=[flag for flag, *_ in HONOURED])
def test_a_flag_has_its_effect(world, joined, flag, value, holds):
    (world.work / "CLAUDE.md").write_text("HOUSE RULE")
    world.script(WRITE, DONE)
    outcome = Outcome(world, joined, flag, value)
    assert holds(outcome), outcome.done


@both_forms
@pytest.mark.parametrize(("flag", "value"), IGNORED)
def test_a_cosmetic_flag_is_accepted_and_documented(world, joined, flag, value):
    world.script(DONE)
    assert Outcome(world, joined, flag, value).result["result"] == "Done."
    assert f"`{flag}" in MIGRATING.split("## Ignored")[1]


@both_forms
@pytest.mark.parametrize(("flag", "value"), REFUSED)
def test_a_flag_that_matters_is_refused_by_name_and_documented(world, joined, flag, value):
    world.script(DONE)
    outcome = Outcome(world, joined, flag, value)
    assert (outcome.done.returncode, outcome.calls) == (1, [])
    assert flag in outcome.result["errors"][0]
    assert f"`{flag}" in MIGRATING.split("## Refused")[1].split("## Ignored")[0]


@both_forms
@pytest.mark.parametrize(("flag", "value"), [("--thinking", "disabled"), ("--max-thinking-tokens", "0")])
def test_thinking_can_be_turned_off(world, joined, flag, value):
    world.script(DONE)
    assert Outcome(world, joined, flag, value, "--model=haiku").calls[0]["body"]["thinking"] == {"type": "disabled"}


@pytest.mark.parametrize(
    ("flag", "value", "model"),
    [
        ("--thinking", "adaptive", "--model=claude-haiku-4-5"),
        ("--max-thinking-tokens", "8000", "--model=claude-haiku-4-5"),
        ("--thinking", "adaptive", "--fallback-model=claude-haiku-4-5"),
        ("--thinking", "disabled", "--model=claude-opus-5-6"),
        ("--max-thinking-tokens", "0", "--model=claude-opus-5-6"),
    ],
)
def test_thinking_that_the_model_cannot_do_is_refused_by_name(world, flag, value, model):
    world.script(DONE)
    outcome = Outcome(world, True, flag, value, model)
    assert (outcome.done.returncode, outcome.calls) == (1, [])
    assert flag in outcome.result["errors"][0]
    assert model.split("=")[1] in outcome.result["errors"][0]


@pytest.mark.parametrize(
    ("thinking", "model", "sent"),
    [("disabled", "claude-haiku-4-5", None), ("adaptive", "unlisted", {"type": "adaptive"})],
)
def test_a_model_that_never_thinks_or_is_not_listed_is_not_refused(world, thinking, model, sent):
    world.script(DONE)
    assert Outcome(world, True, "--thinking", thinking, f"--model={model}").calls[0]["body"].get("thinking") == sent


def test_a_switch_to_a_model_that_cannot_think_as_asked_is_refused(world):
    world.script(DONE)
    wire = world.wire("--thinking=adaptive")
    wire.control("initialize")
    assert "--thinking" in wire.control("set_model", model="claude-haiku-4-5")["error"]
    wire.prompt("Go.")
    assert wire.next("result")["result"] == "Done."
    assert "opus" in world.model.calls[0]["model"]


def test_a_subagent_on_another_model_thinks_as_it_can(world):
    world.script(delegate("Scout."), DONE, Scout=[DONE])
    scout = {"general-purpose": {"description": "Scouts", "prompt": "Look.", "model": "claude-haiku-4-5"}}
    calls = Outcome(world, True, "--thinking", "adaptive", "--agents", json.dumps(scout)).calls
    assert ["thinking" in call["body"] for call in calls] == [True, False, True]


@pytest.mark.parametrize(("cap", "sent"), [("2000", 2000), ("64000", 32000)])
async def test_the_output_cap_holds_for_subagents_too(world, cap, sent):
    model = world.script(delegate("Scout."), DONE, Scout=[DONE])
    await world.query(env={"CLAUDE_CODE_MAX_OUTPUT_TOKENS": cap})
    assert [call["body"]["max_tokens"] for call in model.calls] == [sent] * 3


@pytest.mark.parametrize("value", ["1", "0"])
async def test_a_variable_turns_teams_on(world, value):
    model = world.script(DONE)
    await world.query(env={"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": value})
    assert ("TaskCreate" in model.calls[0]["tools"]) == (value == "1")


@both_forms
def test_turns_can_be_limited(world, joined):
    world.script(WRITE)
    outcome = Outcome(world, joined, "--max-turns", "2")
    assert (outcome.result["subtype"], len(outcome.calls)) == ("error_max_turns", 3)


@both_forms
def test_added_folders_are_part_of_the_workspace(world, joined):
    (world.home / "far.txt").write_text("far away")
    world.script(use("Read", file_path=str(world.home / "far.txt")), DONE)
    assert (
        "far away" in Outcome(world, joined, "--add-dir", str(world.home), "--add-dir=.").calls[1]["results"][0]["text"]
    )


@both_forms
def test_session_flags(world, joined):
    world.script(DONE)
    Outcome(world, joined, "--session-id", SESSION)
    assert Outcome(world, joined, "--resume", SESSION).result["session_id"] == SESSION
    assert Outcome(world, joined, "--continue", None).result["session_id"] == SESSION
    assert Outcome(world, joined, "--resume", SESSION, "--fork-session").calls[-1]["turn"] == 3
    forgotten = Outcome(world, joined, "--no-session-persistence", None).result["session_id"]
    assert Outcome(world, joined, "--resume", forgotten).done.returncode == 1


@both_forms
def test_the_fallback_model_takes_over(world, joined):
    overloaded = fail(529, "overloaded_error")
    world.script(overloaded | {"then": overloaded | {"then": overloaded | {"then": DONE}}})
    assert "haiku" in Outcome(world, joined, "--fallback-model", "haiku").calls[-1]["model"]


def test_strict_mcp_config_leaves_out_the_projects_servers(world):
    world.script(DONE)
    (world.work / ".mcp.json").write_text(GONE)
    assert Outcome(world, True, "--setting-sources", "project").init["mcp_servers"]
    assert not Outcome(world, True, "--setting-sources", "project", "--strict-mcp-config").init["mcp_servers"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"plugins": [{"type": "local", "path": "."}, {"type": "local", "path": ".."}]}, "--plugin-dir"),
        ({"task_budget": {"total": 50000}}, "--task-budget"),
        ({"sandbox": {"enabled": True, "filesystem": {"denyRead": ["a"]}}}, "sandbox.filesystem"),
        ({"permission_mode": "bypassPermissions", "extra_args": {"sandbox-image": "fleet-test:none"}}, "Docker"),
        ({"permission_mode": "auto"}, "auto"),
        ({"env": {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "lots"}}, "CLAUDE_CODE_MAX_OUTPUT_TOKENS"),
        ({"enable_file_checkpointing": True}, "checkpointing"),
    ],
)
async def test_a_refusal_reaches_the_program_as_an_exception_that_names_it(world, options, named):
    model = world.script(DONE)
    assert named in str((await world.query(**options)).error)
    assert model.calls == []


def test_an_unknown_flag_is_named(world):
    world.script(DONE)
    done = world.run(FLEET, *STREAMING, "--no-such-flag")
    assert (done.returncode, "--no-such-flag" in done.stderr) == (1, True)
