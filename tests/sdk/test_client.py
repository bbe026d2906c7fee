"""The interactive client, its controls, and subagents."""

import pytest
from claude_agent_sdk import (
    AgentDefinition,
    ClaudeSDKClient,
    PermissionResultAllow,
    TaskNotificationMessage,
    TaskStartedMessage,
)
from harness import DONE, HELD, WRITE, answering, calculator, collect, delegate, hook, say, turn, until, use

SCOUT = {"scout": AgentDefinition(description="Looks", prompt="You look.", tools=["Read", "Write"], model="haiku")}


async def test_a_conversation_keeps_its_history_and_adds_up_its_cost(world):
    model = world.script(say("First."), say("Second."))
    async with ClaudeSDKClient(world.options()) as client:
        assert "compact" in [command["name"] for command in (await client.get_server_info())["commands"]]
        first, second = (await turn(client, "One.")).result, (await turn(client, "Two.")).result
    assert (first.result, second.result, first.session_id) == ("First.", "Second.", second.session_id)
    assert second.total_cost_usd == pytest.approx(model.bill)


async def test_an_interrupt_ends_a_reply_and_the_conversation_goes_on(world):
    model = world.script(HELD | {"then": DONE})
    async with ClaudeSDKClient(world.options()) as client:
        await client.query("Go.")
        await until(lambda: model.calls)
        await client.interrupt()
        result = (await collect(client.receive_response())).result
        assert (result.subtype, result.terminal_reason) == ("error_during_execution", "aborted_streaming")
        assert (await turn(client, "Again.")).result.result == "Done."


async def test_an_interrupt_ends_a_tool(world):
    world.script(use("Bash", command="touch started; sleep 600"), DONE)
    async with ClaudeSDKClient(world.options(allowed_tools=["Bash"])) as client:
        await client.query("Go.")
        await until((world.work / "started").exists)
        await client.interrupt()
        run = await collect(client.receive_response())
    assert (run.result.terminal_reason, run.tool_results[0].is_error) == ("aborted_tools", True)


async def test_the_mode_can_change_but_not_to_bypass(world):
    world.script(WRITE, DONE, WRITE, DONE)
    async with ClaudeSDKClient(world.options()) as client:
        assert (await turn(client, "One.")).result.permission_denials
        with pytest.raises(Exception, match="bypassPermissions"):
            await client.set_permission_mode("bypassPermissions")
        await client.set_permission_mode("acceptEdits")
        run = await turn(client, "Two.")
    assert (run.system("init")[0]["permissionMode"], run.result.permission_denials) == ("acceptEdits", [])
    assert (world.work / "new.txt").exists()


async def test_the_model_can_change_and_change_back(world):
    model = world.script(DONE)
    async with ClaudeSDKClient(world.options(model="sonnet")) as client:
        for choice in ["haiku", None]:
            await client.set_model(choice)
            await turn(client, "Go.")
    assert [call["model"].split("-")[1] for call in model.calls] == ["haiku", "sonnet"]


async def test_mcp_status_names_each_server_with_its_tools_or_its_fault(world):
    world.script(DONE)
    servers = calculator() | {"gone": {"command": str(world.work / "missing")}}
    async with ClaudeSDKClient(world.options(mcp_servers=servers)) as client:
        found = {server["name"]: server for server in (await client.get_mcp_status())["mcpServers"]}
        with pytest.raises(Exception, match="mcp_toggle"):
            await client.toggle_mcp_server("calc", False)
    assert [tool["name"] for tool in found["calc"]["tools"]] == ["add", "broken"]
    assert (found["gone"]["status"], "missing" in found["gone"]["error"]) == ("failed", True)


async def test_context_usage_follows_the_last_reply(world):
    world.script(DONE)
    async with ClaudeSDKClient(world.options()) as client:
        tokens = (await turn(client, "Go.")).result.usage
        usage = await client.get_context_usage()
    assert 0 <= usage["totalTokens"] - sum(tokens.values()) < 100
    assert usage["totalTokens"] < usage["autoCompactThreshold"] < usage["maxTokens"]


async def test_a_defined_agent_has_its_own_prompt_tools_and_model_and_the_hosts_guards(world):
    model = world.script(delegate("SURVEY", "scout"), DONE, SURVEY=[WRITE, say("Found.")])
    asked, hooked = [], []

    async def note(given):
        hooked.append(given.get("agent_type"))
        return {}

    guards = {"can_use_tool": answering(PermissionResultAllow(), asked), "hooks": hook("PreToolUse", note)}
    run = await world.query(agents=SCOUT, **guards)
    child = model.calls[1]
    assert ("You look." in child["system"], sorted(child["tools"]), "haiku" in child["model"]) == (
        True,
        ["Read", "Write"],
        True,
    )
    [started], [ended] = run.of(TaskStartedMessage), run.of(TaskNotificationMessage)
    assert (hooked, asked[0][2].agent_id) == ([None, "scout"], started.task_id)
    assert (ended.task_id, ended.status, ended.summary) == (started.task_id, "completed", "Found.")
    assert run.texts == ["Done."]
    assert run.result.total_cost_usd == pytest.approx(model.bill)


async def test_a_subagents_text_is_forwarded_on_request(world):
    world.script(delegate("SURVEY"), DONE, SURVEY=[say("Found.")])
    assert (await world.query(forward_subagent_text=True)).texts == ["Found.", "Done."]


async def test_a_stopped_task_leaves_its_parent_to_finish(world):
    model = world.script(delegate("SURVEY", background=True), DONE, SURVEY=[HELD])
    async with ClaudeSDKClient(world.options()) as client:
        await client.stop_task("no-such-task")
        await client.query("Go.")
        async for message in client.receive_response():
            if isinstance(message, TaskStartedMessage):
                break
        await until(lambda: any("SURVEY" in call["prompt"] for call in model.calls))
        await client.stop_task(message.task_id)
        run = await collect(client.receive_response())
    assert ([ended.status for ended in run.of(TaskNotificationMessage)], run.result.subtype) == (["stopped"], "success")
