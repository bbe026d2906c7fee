"""`query()`: messages, results, errors and sessions."""

import uuid

import pytest
from claude_agent_sdk import AssistantMessage, ResultError, StreamEvent, UserMessage
from harness import DONE, SCHEMA, WRITE, fail, say, think, together, use

READ = use("Read", file_path="notes.txt")
STRUCTURED = {"type": "json_schema", "schema": SCHEMA}


async def test_a_prompt_gives_init_the_answer_and_a_result_with_the_true_cost(world):
    model = world.script(say("Hello."))
    run = await world.query()
    assert [type(message).__name__ for message in run] == ["SystemMessage", "AssistantMessage", "ResultMessage"]
    assert (run.error, run.result.subtype, run.result.result, run.result.num_turns) == (None, "success", "Hello.", 1)
    assert run.result.total_cost_usd == pytest.approx(model.bill)
    init = run[0].data
    assert (init["cwd"], init["session_id"]) == (str(world.work), run.result.session_id)
    assert {"Task", "Bash", "Read"} <= set(init["tools"])


async def test_each_block_and_each_tool_result_is_a_message(world):
    world.script(together(think("Hm."), say("Looking."), READ), DONE)
    run = await world.query()
    kinds = [type(message.content[0]).__name__ for message in run.of((AssistantMessage, UserMessage))]
    assert kinds == ["ThinkingBlock", "TextBlock", "ToolUseBlock", "ToolResultBlock", "TextBlock"]
    assert run.of(UserMessage)[0].tool_use_result["file"]["filePath"].endswith("notes.txt")
    assert run.result.num_turns == 2


async def test_a_call_that_nobody_can_approve_is_denied_and_listed(world):
    world.script(WRITE, DONE)
    run = await world.query()
    assert [denial["tool_name"] for denial in run.result.permission_denials] == ["Write"]
    assert not (world.work / "new.txt").exists()


async def test_partial_messages_add_up_to_the_answer(world):
    world.script(say("One two three."))
    events = [message.event for message in (await world.query(include_partial_messages=True)).of(StreamEvent)]
    assert (events[0]["type"], events[-1]["type"]) == ("message_start", "message_stop")
    assert "".join(event.get("delta", {}).get("text", "") for event in events) == "One two three."


async def test_structured_output_is_checked_and_asked_for_again(world):
    world.script(use("StructuredOutput", count="many"), use("StructuredOutput", count=3))
    assert (await world.query(output_format=STRUCTURED)).result.structured_output == {"count": 3}


@pytest.mark.parametrize(
    ("reply", "options", "subtype", "reason"),
    [
        (READ, {"max_turns": 2}, "error_max_turns", "max_turns"),
        (READ | {"output_tokens": 3000}, {"max_budget_usd": 0.3}, "error_max_budget_usd", "budget_exhausted"),
        (fail(401, "authentication_error"), {}, "error_during_execution", "api_error"),
        (fail(400, "invalid_request_error"), {}, "error_during_execution", "api_error"),
        (
            use("StructuredOutput", count="many"),
            {"output_format": STRUCTURED},
            "error_max_structured_output_retries",
            "structured_output_retry_exhausted",
        ),
        (
            DONE,
            {"output_format": STRUCTURED},
            "error_max_structured_output_retries",
            "structured_output_retry_exhausted",
        ),
    ],
)
async def test_an_error_result_is_followed_by_its_exception(world, reply, options, subtype, reason):
    model = world.script(reply)
    run = await world.query(**options)
    assert (run.result.subtype, run.result.is_error, run.result.terminal_reason) == (subtype, True, reason)
    assert isinstance(run.error, ResultError)
    assert (run.error.subtype, run.error.exit_code, run.error.errors) == (subtype, 1, run.result.errors)
    assert run.error.api_error_status == reply.get("error", [None])[0]
    assert run.result.total_cost_usd == pytest.approx(model.bill)
    assert model.bill <= options.get("max_budget_usd", 1)


async def test_resume_and_continue_keep_the_id_and_a_fork_leaves_the_original_alone(world):
    model = world.script(say("First."), say("Second."), say("Third."))
    first = (await world.query()).result
    fork = (await world.query(resume=first.session_id, fork_session=True)).result
    assert fork.result == "Second."
    assert fork.session_id != first.session_id
    resumed = (await world.query(resume=first.session_id)).result
    assert (resumed.result, resumed.session_id) == ("Second.", first.session_id)
    assert first.total_cost_usd < resumed.total_cost_usd < model.bill
    latest = (await world.query(continue_conversation=True)).result
    assert (latest.result, latest.session_id) == ("Third.", first.session_id)


async def test_a_session_id_can_be_chosen_once(world):
    world.script(DONE)
    chosen = str(uuid.uuid4())
    assert (await world.query(session_id=chosen)).result.session_id == chosen
    assert chosen in str((await world.query(session_id=chosen)).error)


async def test_an_unknown_session_is_named_in_the_exception(world):
    model = world.script(DONE)
    unknown = str(uuid.uuid4())
    run = await world.query(resume=unknown)
    assert isinstance(run.error, ResultError)
    assert unknown in str(run.error)
    assert model.calls == []


async def test_a_stream_of_prompts_gets_one_result_each_and_their_ids_back(world):
    world.script(say("First."), say("Second."))
    ids = [str(uuid.uuid4()), str(uuid.uuid4())]

    async def prompts():
        for each in ids:
            yield {"type": "user", "uuid": each, "message": {"role": "user", "content": "Go."}}

    results = [message for message in await world.query(prompts()) if hasattr(message, "num_turns")]
    assert [(it.result, it.user_message_uuid) for it in results] == [("First.", ids[0]), ("Second.", ids[1])]


async def test_a_verbatim_prompt_is_not_taken_for_a_command(world):
    model = world.script(DONE)
    assert (await world.query("/compact", verbatim_prompts=True)).result.result == "Done."
    assert model.calls[0]["last_text"].endswith("/compact")


async def test_waiting_for_background_agents_ends_with_the_result(world):
    world.script(DONE)
    run = await world.query(wait_for_background_agents=True)
    assert (run.error, run.result.result) == (None, "Done.")


async def test_clear_is_refused_and_not_sent_as_text(world):
    model = world.script(DONE)
    run = await world.query("/clear")
    assert (run.result.is_error, model.calls) == (True, [])
    assert "/clear" in run.result.errors[0]


@pytest.mark.parametrize(
    ("name", "env", "sent"),
    [
        ("default", {"ANTHROPIC_DEFAULT_OPUS_MODEL": "claude-opus-4-6"}, "claude-opus-4-6"),
        ("sonnet[1m]", {"ANTHROPIC_DEFAULT_SONNET_MODEL": "claude-sonnet-4-6"}, "claude-sonnet-4-6"),
    ],
)
async def test_models_are_named_as_for_claude_code(world, name, env, sent):
    model = world.script(DONE)
    await world.query(model=name, env=env)
    assert model.calls[0]["body"]["model"] == sent


@pytest.mark.parametrize(("letters", "fits"), [(100_000, True), (170_000, False)])
async def test_structured_output_is_whole_or_an_error(world, letters, fits):
    # Each of these takes six bytes in JSON.
    text = "\x01" * letters
    world.script(use("StructuredOutput", text=text) | {"output_tokens": 100})
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    result = (await world.query(output_format={"type": "json_schema", "schema": schema})).result
    assert (result.is_error, result.structured_output) == ((False, {"text": text}) if fits else (True, None))
