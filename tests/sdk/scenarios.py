"""What `make conformance` does on both engines. A scenario yields everything that a program would see."""

import uuid

import anyio
from claude_agent_sdk import (
    AgentDefinition,
    ClaudeSDKClient,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionUpdate,
    TaskStartedMessage,
)
from harness import (
    DONE,
    HELD,
    SCHEMA,
    WRITE,
    answering,
    calculator,
    collect,
    delegate,
    fail,
    hook,
    raising,
    say,
    specific,
    think,
    together,
    turn,
    until,
    use,
)

SCENARIOS = {}
READ = use("Read", file_path="notes.txt")
TOUCH = use("Bash", command="touch made")
BASH = {"allowed_tools": ["Bash"]}
EDITS = {"permission_mode": "acceptEdits"}
STRUCTURED = {"output_format": {"type": "json_schema", "schema": SCHEMA}}
SCOUT = {"agents": {"scout": AgentDefinition(description="Looks", prompt="You look.", tools=["Read"], model="haiku")}}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def simple(name, *turns, prompt="Go.", child=None, **options):
    async def play(world):
        world.script(*turns, **({"SURVEY": child} if child else {}))
        yield await world.query(prompt, **options)

    SCENARIOS[name] = play


def hook_input(event, *turns, child=None, **options):
    async def play(world):
        world.script(*turns, **({"SURVEY": child} if child else {}))
        seen = []

        async def note(given):
            seen.append(given)
            return {}

        await world.query(hooks=hook(event, note), **options)
        for given in seen:
            yield "hook_input", given

    SCENARIOS[f"input_of_{event}"] = play


def before_bash(name, answer, **more):
    simple(name, TOUCH, DONE, hooks=hook("PreToolUse", answer, "Bash", **more), **BASH)


async def hang(_):
    await anyio.sleep_forever()


async def stop_once(given):
    return {} if given["stop_hook_active"] else {"decision": "block", "reason": "More."}


simple("text", DONE)
simple("thinking", together(think("Hm."), DONE))
simple("model_alias", DONE, model="haiku", system_prompt="Be brief.")
simple("chosen_tools", DONE, tools=["Read", "Bash"])
simple("partial_messages", together(say("Looking."), READ), DONE, include_partial_messages=True)
simple("verbatim_prompt", DONE, prompt="/compact", verbatim_prompts=True)
simple("output_limit", say("Half.", stop_reason="max_tokens"), DONE)
simple("read", READ, DONE)
simple("read_missing", use("Read", file_path="missing.txt"), DONE)
simple("three_reads", together(READ, READ, READ), DONE)
simple("write", WRITE, DONE, **EDITS)
simple("edit", READ, use("Edit", file_path="notes.txt", old_string="beta", new_string="gamma"), DONE, **EDITS)
simple("glob", use("Glob", pattern="*.txt"), DONE, allowed_tools=["Glob"])
simple("grep", use("Grep", pattern="beta"), DONE, allowed_tools=["Grep"])
simple("grep_content", use("Grep", pattern="beta", output_mode="content"), DONE, allowed_tools=["Grep"])
simple("bash_is_silent", TOUCH, DONE, **BASH)
simple("bash", use("Bash", command="echo hello"), DONE)
simple("bash_fails", use("Bash", command="exit 3"), DONE, **BASH)
simple("unknown_tool", use("Juggle"), DONE)
simple("bad_tool_input", use("Read"), DONE)
simple("nobody_to_ask", WRITE, DONE)
simple("dont_ask", WRITE, DONE, permission_mode="dontAsk")
simple("deny_rule", TOUCH, DONE, disallowed_tools=["Bash(touch *)"], **BASH)
simple("plan_reads", READ, DONE, permission_mode="plan")
simple("plan_reads_outside", use("Read", file_path="../outside.txt"), DONE, permission_mode="plan")
simple("bare_rule_outside", use("Read", file_path="../outside.txt"), DONE, allowed_tools=["Read"])
simple("callback_allows", TOUCH, DONE, can_use_tool=answering(PermissionResultAllow()))
simple("callback_rewrites", TOUCH, DONE, can_use_tool=answering(PermissionResultAllow(updated_input={"command": ":"})))
simple("callback_denies", TOUCH, DONE, can_use_tool=answering(PermissionResultDeny(message="No.")))
simple("callback_interrupts", TOUCH, DONE, can_use_tool=answering(PermissionResultDeny(message="No.", interrupt=True)))
simple("callback_raises", TOUCH, DONE, can_use_tool=raising)
simple(
    "callback_sets_mode",
    TOUCH,
    use("Bash", command="touch more"),
    DONE,
    can_use_tool=answering(
        PermissionResultAllow(updated_permissions=[PermissionUpdate(type="setMode", mode="acceptEdits")])
    ),
)
before_bash("hook_denies", specific("PreToolUse", permissionDecision="deny", permissionDecisionReason="No."))
before_bash("hook_rewrites", specific("PreToolUse", permissionDecision="allow", updatedInput={"command": "echo hi"}))
before_bash("hook_remarks", {"systemMessage": "Noted."})
before_bash("hook_raises", raising)
before_bash("hook_raises_and_blocks", raising, on_failure="block")
before_bash("hook_times_out", hang, timeout=1)
before_bash("hook_stops", {"continue_": False, "stopReason": "Enough."})
before_bash("hook_defers", specific("PreToolUse", permissionDecision="defer"))
simple("hook_blocks_prompt", DONE, hooks=hook("UserPromptSubmit", {"decision": "block", "reason": "No."}))
simple("hook_blocks_stop", say("Early."), DONE, hooks=hook("Stop", stop_once))
hook_input("UserPromptSubmit", DONE)
hook_input("PreToolUse", TOUCH, WRITE, DONE, **BASH)
hook_input("PostToolUse", use("Bash", command="echo hello"), READ, DONE)
hook_input("PostToolUseFailure", use("Bash", command="exit 3"), DONE, **BASH)
hook_input("Stop", DONE)
hook_input("SubagentStop", delegate("SURVEY"), DONE, child=[say("Found.")])
simple("max_turns", READ, max_turns=2)
simple("max_turns_then_answer", READ, DONE, max_turns=1)
simple("budget", DONE, max_budget_usd=0.0001)
simple("structured", use("StructuredOutput", count=3), **STRUCTURED)
simple("structured_retried", use("StructuredOutput", count="x"), use("StructuredOutput", count=3), **STRUCTURED)
simple("structured_invalid", use("StructuredOutput", count="x"), **STRUCTURED)
simple("structured_missing", DONE, **STRUCTURED)
simple("api_retry", fail(500, "api_error", then=DONE))
simple("api_failure", fail(401, "authentication_error"), env={"CLAUDE_CODE_MAX_RETRIES": "0"})
simple("unknown_session", DONE, resume=str(uuid.UUID(int=7, version=4)))
simple("subagent", delegate("SURVEY", "scout"), DONE, child=[READ, say("Found.")], **SCOUT)
simple("subagent_text", delegate("SURVEY"), DONE, child=[say("Found.")], forward_subagent_text=True)
simple("subagent_unknown", delegate("SURVEY", "nobody"), DONE)


@scenario
async def mcp_tool(world):
    world.script(use("mcp__calc__add", a=2, b=3), use("mcp__calc__broken"), DONE)
    yield await world.query(mcp_servers=calculator(), allowed_tools=["mcp__calc"])


@scenario
async def callback_input(world):
    world.script(TOUCH, DONE)
    asked = []
    await world.query(can_use_tool=answering(PermissionResultAllow(), asked))
    for name, arguments, context in asked:
        yield "question", {"name": name, "input": arguments, "context": context}


@scenario
async def resume(world):
    world.script(say("First."), DONE)
    first = (await world.query()).result.session_id
    for options in [{"resume": first}, {"continue_conversation": True}, {"resume": first, "fork_session": True}]:
        run = await world.query(**options)
        yield run
        yield "session", {"is_the_same": run.result.session_id == first}


@scenario
async def prompt_with_uuid(world):
    world.script(DONE)

    async def prompts():
        yield {"type": "user", "uuid": str(uuid.uuid4()), "message": {"role": "user", "content": "Go."}}

    yield await world.query(prompts())


@scenario
async def conversation(world):
    world.script(say("First."), DONE)
    async with ClaudeSDKClient(world.options()) as client:
        yield await turn(client, "One.")
        yield await turn(client, "Two.")


@scenario
async def compact(world):
    world.script(DONE)
    async with ClaudeSDKClient(world.options()) as client:
        await turn(client, "One.")
        yield await turn(client, "/compact")


@scenario
async def set_mode(world):
    world.script(TOUCH, DONE)
    async with ClaudeSDKClient(world.options()) as client:
        await client.set_permission_mode("acceptEdits")
        yield await turn(client, "Go.")


@scenario
async def set_model(world):
    world.script(DONE)
    async with ClaudeSDKClient(world.options()) as client:
        await client.set_model("sonnet")
        yield await turn(client, "Go.")


@scenario
async def status_requests(world):
    world.script(DONE)
    async with ClaudeSDKClient(world.options(mcp_servers=calculator())) as client:
        await turn(client, "Go.")
        yield "server_info", await client.get_server_info()
        yield "mcp_status", await client.get_mcp_status()
        yield "context_usage", await client.get_context_usage()


@scenario
async def interrupt_reply(world):
    model = world.script(HELD)
    async with ClaudeSDKClient(world.options()) as client:
        await client.query("Go.")
        await until(lambda: model.calls)
        await client.interrupt()
        yield await collect(client.receive_response())


@scenario
async def interrupt_tool(world):
    world.script(use("Bash", command="touch started; tail -f notes.txt"), DONE)
    async with ClaudeSDKClient(world.options(**BASH)) as client:
        await client.query("Go.")
        await until((world.work / "started").exists)
        await client.interrupt()
        yield await collect(client.receive_response())


@scenario
async def prompt_during_a_turn(world):
    model = world.script(READ | {"gate": "held"}, DONE)

    async def prompts():
        yield {"type": "user", "message": {"role": "user", "content": "One."}}
        await until(lambda: model.calls)
        yield {"type": "user", "message": {"role": "user", "content": "Two."}}
        model.open("held")

    yield await world.query(prompts())


@scenario
async def background_subagent(world):
    model = world.script(delegate("SURVEY", background=True), say("Waiting."), DONE, SURVEY=[HELD])

    async def later():
        await until(lambda: [call["ending"] for call in model.calls].count("Whole") == 2)
        await anyio.sleep(1)  # Neither engine tells when its parent has begun to wait.
        model.open("held")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(later)
        run = await world.query(can_use_tool=raising)
    yield run


@scenario
async def stop_task(world):
    model = world.script(delegate("SURVEY"), DONE, SURVEY=[HELD])
    async with ClaudeSDKClient(world.options()) as client:
        await client.query("Go.")
        async for message in client.receive_response():
            if isinstance(message, TaskStartedMessage):
                break
        await until(lambda: len(model.calls) == 2)
        await client.stop_task(message.task_id)
        yield await collect(client.receive_response())
