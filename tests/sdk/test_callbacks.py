"""Hooks, the permission callback and in-process MCP tools."""

import anyio
import pytest
from claude_agent_sdk import PermissionResultAllow, PermissionResultDeny, PermissionUpdate, ResultError, UserMessage
from harness import DONE, WRITE, answering, calculator, hook, raising, say, specific, use

TOUCH = use("Bash", command="touch made")


async def test_hooks_see_the_prompt_the_call_its_result_and_the_end(world):
    world.script(WRITE, DONE)
    seen = []

    async def note(given):
        seen.append(given)
        return {}

    events = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"]
    hooks = {event: hook(event, note)[event] for event in events}
    run = await world.query(hooks=hooks, allowed_tools=["Write"])
    assert [given["hook_event_name"] for given in seen] == events
    assert {(given["session_id"], given["cwd"]) for given in seen} == {(run.result.session_id, str(world.work))}
    assert (seen[0]["prompt"], seen[1]["tool_input"]["content"]) == ("Go.", "new\n")
    assert seen[2]["tool_use_id"] == run.tool_results[0].tool_use_id


@pytest.mark.parametrize(
    ("answer", "more", "reason"),
    [
        (specific("PreToolUse", permissionDecision="deny", permissionDecisionReason="not today"), {}, "not today"),
        ({"decision": "block", "reason": "not today"}, {}, "not today"),
        (specific("PreToolUse", permissionDecision="defer"), {}, "defer"),
        (raising, {}, "the callback broke"),
        (raising, {"on_failure": "block"}, "the callback broke"),
        (raising, {"on_failure": "continue"}, "the callback broke"),
    ],
)
async def test_a_hook_that_refuses_or_fails_blocks_the_tool(world, answer, more, reason):
    model = world.script(TOUCH, DONE)
    run = await world.query(hooks=hook("PreToolUse", answer, "Bash", **more), allowed_tools=["Bash"])
    assert (run.result.subtype, len(run.result.permission_denials)) == ("success", 1)
    assert reason in model.calls[1]["results"][0]["text"]
    assert not (world.work / "made").exists()


async def test_a_hook_that_times_out_blocks_the_tool_and_is_cancelled(world):
    model = world.script(TOUCH, say("Done.", gate="cancelled"))

    async def hang(_):
        try:
            await anyio.sleep_forever()
        finally:
            model.open("cancelled")

    run = await world.query(hooks=hook("PreToolUse", hang, timeout=0.2), allowed_tools=["Bash"])
    assert (run.result.result, run.tool_results[0].is_error) == ("Done.", True)
    assert not (world.work / "made").exists()


async def test_a_hook_can_approve_and_rewrite_a_call(world):
    world.script(TOUCH, DONE)
    answer = specific("PreToolUse", permissionDecision="allow", updatedInput={"command": "touch other"})
    await world.query(hooks=hook("PreToolUse", answer))
    assert sorted(path.name for path in world.work.iterdir()) == ["notes.txt", "other"]


async def test_a_hook_can_stop_the_run_before_the_tool(world):
    world.script(TOUCH, DONE)
    run = await world.query(hooks=hook("PreToolUse", {"continue_": False}), allowed_tools=["Bash"])
    assert (run.result.terminal_reason, run.error) == ("hook_stopped", None)
    assert not (world.work / "made").exists()


async def test_a_blocked_prompt_costs_nothing(world):
    model = world.script(DONE)
    run = await world.query(hooks=hook("UserPromptSubmit", {"decision": "block", "reason": "off topic"}))
    assert (run.result.num_turns, model.calls) == (0, [])
    assert "off topic" in run.result.result


async def test_the_callback_allows_with_other_input(world):
    world.script(WRITE, DONE)
    asked = []
    answer = PermissionResultAllow(updated_input={"file_path": "other.txt", "content": "other"})
    run = await world.query(can_use_tool=answering(answer, asked))
    [(name, arguments, context)] = asked
    assert (name, arguments["content"], context.tool_use_id) == ("Write", "new\n", run.tool_results[0].tool_use_id)
    assert (world.work / "other.txt").read_text() == "other"
    assert not (world.work / "new.txt").exists()


@pytest.mark.parametrize(
    ("callback", "reason"), [(answering(PermissionResultDeny(message="no")), "no"), (raising, "the callback broke")]
)
async def test_the_callback_denies_or_fails_and_the_model_is_told(world, callback, reason):
    model = world.script(WRITE, DONE)
    assert (await world.query(can_use_tool=callback)).result.subtype == "success"
    assert reason in model.calls[1]["results"][0]["text"]
    assert not (world.work / "new.txt").exists()


async def test_the_callback_interrupts(world):
    model = world.script(WRITE, DONE)
    run = await world.query(can_use_tool=answering(PermissionResultDeny(message="stop", interrupt=True)))
    assert (run.result.terminal_reason, len(model.calls)) == ("aborted_tools", 1)
    assert isinstance(run.error, ResultError)


async def test_a_suggestion_that_is_taken_spares_the_next_question(world):
    world.script(TOUCH, TOUCH, DONE)
    asked = []

    async def callback(name, _arguments, context):
        asked.append(name)
        return PermissionResultAllow(updated_permissions=context.suggestions)

    run = await world.query(can_use_tool=callback)
    assert (asked, [bool(block.is_error) for block in run.tool_results]) == (["Bash"], [False, False])


async def test_the_callback_changes_the_mode(world):
    world.script(WRITE, use("Write", file_path="more.txt", content="more"), DONE)
    asked = []
    answer = PermissionResultAllow(updated_permissions=[PermissionUpdate(type="setMode", mode="acceptEdits")])
    await world.query(can_use_tool=answering(answer, asked))
    assert (len(asked), (world.work / "more.txt").read_text()) == (1, "more")


async def test_a_hook_that_asks_sends_an_approved_call_to_the_callback(world):
    world.script(TOUCH, DONE)
    asked = []
    hooks = hook("PreToolUse", specific("PreToolUse", permissionDecision="ask"))
    await world.query(
        hooks=hooks, allowed_tools=["Bash(touch *)"], can_use_tool=answering(PermissionResultAllow(), asked)
    )
    assert (len(asked), (world.work / "made").exists()) == (1, True)


def test_a_callback_that_answers_ask_denies(world):
    """Python's types cannot say this, so it is said on the wire."""
    model = world.script(WRITE, DONE)
    wire = world.wire("--permission-prompt-tool=stdio")
    wire.prompt("Go.")
    wire.answer(wire.next("control_request"), {"behavior": "ask"})
    assert len(wire.next("result")["permission_denials"]) == 1
    assert "nobody is here to ask" in model.calls[1]["results"][0]["text"]


async def test_in_process_tools_run_and_their_failures_reach_the_model(world):
    model = world.script(use("mcp__calc__add", a=2, b=3), use("mcp__calc__broken"), DONE)
    run = await world.query(mcp_servers=calculator(), allowed_tools=["mcp__calc"])
    assert [(it["name"], it["status"]) for it in run[0].data["mcp_servers"]] == [("calc", "connected")]
    assert model.calls[1]["results"] == [{"text": "5", "is_error": False}]
    assert model.calls[2]["results"][0]["is_error"]
    assert run.result.subtype == "success"


async def test_a_hook_is_told_where_the_command_will_run(world):
    (world.work / "inner").mkdir()
    world.script(use("Bash", command="cd inner"), TOUCH, DONE)
    folders = []

    async def note(given):
        folders.append(given["cwd"])
        return {}

    await world.query(hooks=hook("PreToolUse", note), allowed_tools=["Bash"])
    assert folders == [str(world.work), str(world.work / "inner")]


async def test_a_hook_gets_a_result_in_the_shape_of_the_message(world):
    world.script(use("Read", file_path="notes.txt"), use("Bash", command="echo hi"), DONE)
    responses = []

    async def note(given):
        responses.append(given["tool_response"])
        return {}

    run = await world.query(hooks=hook("PostToolUse", note), allowed_tools=["Bash"])
    assert responses == [message.tool_use_result for message in run.of(UserMessage)]
    assert responses[0]["file"]["content"] == "alpha\nbeta"


async def hanging(_):
    await anyio.sleep_forever()


@pytest.mark.parametrize(("answer", "cause"), [(raising, "the callback broke"), (hanging, "longer than 200 ms")])
async def test_a_result_that_a_blocking_hook_could_not_check_is_withheld(world, answer, cause):
    model = world.script(use("Read", file_path="notes.txt"), DONE)
    await world.query(hooks=hook("PostToolUse", answer, on_failure="block", timeout=0.2))
    sent = str(model.calls[1]["body"]["messages"])
    assert cause in sent
    assert "alpha" not in sent
