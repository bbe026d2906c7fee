"""The TypeScript SDK's side of the wire, replayed as raw lines. That SDK itself is not run."""

import pytest
from harness import DONE, SCHEMA, WRITE, use

GO = [{"type": "text", "text": "Go."}]


def test_the_default_handshake(world):
    world.script(DONE)
    wire = world.wire()
    assert wire.control("initialize", systemPrompt=[""])["subtype"] == "success"
    wire.prompt(GO)
    assert wire.close() == 0
    assert [line.get("state") or line.get("subtype") or line["type"] for line in wire.seen] == [
        *["control_response", "running", "init", "assistant", "success", "idle"]
    ]
    assert all(line["uuid"] and line["session_id"] for line in wire.seen[1:])


def test_options_that_travel_in_initialize_are_applied_and_confirmed(world):
    model = world.script(WRITE, use("StructuredOutput", count=1))
    wire = world.wire("--initialize-fields=mcpServers,settings,plugins")
    reply = wire.control(
        "initialize",
        systemPrompt=["One.", "Two."],
        appendSystemPrompt="Three.",
        mcpServers={"gone": {"command": "./missing"}},
        settings={"permissions": {"allow": ["Write"]}},
        plugins=[],
        jsonSchema=SCHEMA,
        agents={"scout": {"description": "Looks", "prompt": "You look."}},
        title="A title",
        promptSuggestions=True,
    )["response"]
    assert all(reply[f"{name}_applied"] for name in ["mcp_servers", "settings", "plugins", "hooks"])
    assert "scout" in [agent["name"] for agent in reply["agents"]]
    wire.prompt(GO)
    assert wire.next("result")["structured_output"] == {"count": 1}
    assert model.calls[0]["system"].split()[:3] == ["One.", "Two.", "Three."]
    assert (world.work / "new.txt").exists()
    assert wire.control("mcp_status")["response"]["mcpServers"][0]["name"] == "gone"
    assert wire.control("initialize")["response"]["hooks_applied"] is False


def test_an_in_process_server_is_greeted_before_initialize_is_answered(world):
    model = world.script(use("mcp__desk__ring"), DONE)
    wire = world.wire("--allowedTools=mcp__desk")
    results = {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "desk", "version": "1"},
        },
        "notifications/initialized": {},
        "tools/list": {"tools": [{"name": "ring", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "ding"}]},
    }
    wire.request("initialize", systemPrompt=[""], sdkMcpServers=["desk"])
    wire.prompt(GO)
    methods = []
    while (line := wire.next("control_request", "result"))["type"] != "result":
        message = line["request"]["message"]
        methods.append(message["method"])
        reply = {"jsonrpc": "2.0", "id": message.get("id", 0), "result": results[message["method"]]}
        wire.answer(line, {"mcp_response": reply})
    assert (methods, wire.seen[0]["type"]) == (list(results), "control_request")
    assert model.calls[1]["results"][0]["text"] == "ding"


@pytest.mark.parametrize(
    ("field", "value", "named"),
    [
        ("plugins", [{"type": "local", "path": "."}], "plugins"),
        ("toolAliases", {"Bash": "mcp__box__run"}, "toolAliases"),
        ("planModeInstructions", "Plan well.", "planModeInstructions"),
        ("somethingNew", True, "somethingNew"),
        ("hooks", {"FileChanged": [{"hookCallbackIds": ["hook_0"]}]}, "FileChanged"),
        ("agents", {"scout": {"description": "d", "prompt": "p", "mcpServers": ["x"]}}, "mcpServers"),
        ("agents", {"scout": {"description": "d", "prompt": "p", "memory": "user"}}, "memory"),
        ("agents", {"scout": {"description": "d", "prompt": "p", "skills": ["x"]}}, "skills"),
    ],
)
def test_a_field_that_matters_is_refused_by_name(world, field, value, named):
    world.script(DONE)
    wire = world.wire()
    assert named in wire.control("initialize", **{field: value})["error"]
    assert wire.close() == 1


def test_a_bad_request_gets_a_code_and_a_bad_line_ends_the_session(world):
    world.script(DONE)
    wire = world.wire()
    wire.control("initialize")
    assert wire.control("set_permission_mode", mode="wild")["error_code"] == "invalid_mode"
    assert wire.control("set_permission_mode", mode="bypassPermissions")["error_code"] == "bypass_not_launched"
    assert wire.control("dance")["error_code"] == "unsupported_request"
    wire.process.stdin.write(b"not json\n")
    assert wire.close() == 1
    assert b"is not JSON" in wire.process.stderr.read()


def test_an_interrupt_cancels_an_open_question(world):
    world.script(WRITE, DONE)
    wire = world.wire("--permission-prompt-tool=stdio")
    wire.prompt(GO)
    question = wire.next("control_request")
    wire.request("interrupt")
    assert wire.next("control_cancel_request")["request_id"] == question["request_id"]
    assert wire.close() == 1
    assert not (world.work / "new.txt").exists()
