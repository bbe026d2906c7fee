"""Long lines, slow readers, signals and a host that dies."""

import json
import random
import signal
import struct
import sys
import time
import uuid
import zlib
from pathlib import Path

import pytest
from claude_agent_sdk import PermissionResultAllow
from harness import DONE, FLEET, HELD, Wire, answering, say, until, until_sync, use

MIB = 1 << 20
SLEEP = use("Bash", command="sleep 600 & echo $PPID $$ $! > pids.tmp; mv pids.tmp pids; wait")
HOST = """
import anyio, os, sys, time
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, query

options = ClaudeAgentOptions(cli_path=sys.argv[1], session_id=sys.argv[2], allowed_tools=["Bash"])

async def once():
    async for _ in query(prompt="Go.", options=options):
        pass

async def conversation():
    async with ClaudeSDKClient(options) as client:
        await client.query("Go.")
        await anyio.sleep_forever()

async def forking():
    async with ClaudeSDKClient(options) as client:
        await client.query("Go.")
        if os.fork() == 0:
            # Holds the pipes until the test has seen the engine end.
            deadline = time.monotonic() + 120
            while not os.path.exists("seen") and time.monotonic() < deadline:
                time.sleep(0.1)
            os._exit(0)
        await anyio.sleep_forever()

anyio.run(globals()[sys.argv[3]])
"""


def noise_png(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    noise = random.Random(1)
    rows = b"".join(b"\0" + noise.randbytes(side * 3) for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


async def test_a_huge_image_reaches_the_model_whole_and_does_not_break_the_sdk(world):
    (world.work / "big.png").write_bytes(noise_png(800))
    model = world.script(use("Read", file_path="big.png"), DONE)
    run = await world.query()
    assert (run.error, run.result.result) == (None, "Done.")
    assert len(json.dumps(model.calls[1]["body"])) > 2 * MIB


async def test_a_huge_answer_is_cut_and_says_so(world):
    # Each of these takes six bytes in JSON, and the answer is the two pieces joined.
    piece = "x" + "\x01" * 100_000
    world.script(say(piece, stop_reason="max_tokens"), say(piece))
    run = await world.query(include_partial_messages=True)
    assert (run.error, run.result.subtype) == (None, "success")
    assert run.result.result.endswith("more bytes]")


async def test_overwriting_a_huge_file_does_not_break_the_sdk(world):
    (world.work / "big.txt").write_text("line\n" * 300_000)
    world.script(use("Read", file_path="big.txt", limit=1), use("Write", file_path="big.txt", content="small"), DONE)
    run = await world.query(can_use_tool=answering(PermissionResultAllow()))
    assert (run.error, (world.work / "big.txt").read_text()) == (None, "small")


def test_a_reader_that_stops_holds_the_agent_back_and_loses_nothing(world):
    turns = 80
    (world.work / "long.txt").write_text("a line of text\n" * 100)
    model = world.script(*[use("Read", file_path="long.txt")] * turns, DONE)
    wire = world.wire("--include-partial-messages")
    wire.prompt("Go.")
    # Only a quiet spell shows that nothing is happening.
    bill = until_sync(lambda: model.bill)
    while time.sleep(1) or bill != model.bill:
        bill = model.bill
    assert len(model.calls) < turns
    assert wire.close() == 0
    assert sum(line["type"] == "user" for line in wire.seen) == turns


@pytest.mark.parametrize("style", ["once", "conversation", "forking"])
async def test_a_killed_host_leaves_nothing_running_and_a_session_to_resume(world, style):
    model = world.script(SLEEP, DONE)
    session = str(uuid.uuid4())
    host = world.start(sys.executable, "-c", HOST, FLEET, session, style)
    await until((world.work / "pids").exists)
    engine = [pid for file in Path(f"/proc/{host.pid}/task").glob("*/children") for pid in file.read_text().split()]
    engine = [pid for pid in engine if Path(f"/proc/{pid}/exe").samefile(FLEET)]
    pids = engine + (world.work / "pids").read_text().split()
    assert engine
    assert all(map(is_running, pids))
    host.kill()
    await until(lambda: not any(map(is_running, pids)))
    (world.work / "seen").touch()
    assert len(model.calls) == 1
    result = (await world.query(resume=session)).result
    assert (result.result, result.total_cost_usd) == ("Done.", pytest.approx(model.bill))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("streaming", [True, False])
def test_a_signal_gives_a_result_with_the_cost(world, number, streaming):
    model = world.script(SLEEP, DONE)
    if streaming:
        wire = world.wire("--allowedTools=Bash")
        wire.prompt("Go.")
    else:
        wire = Wire(world.start(FLEET, "-p", "Go.", "--output-format=json", "--allowedTools=Bash"))
    until_sync((world.work / "pids").exists)
    wire.process.send_signal(number)
    result = wire.next("result")
    assert (result["is_error"], result["total_cost_usd"]) == (True, pytest.approx(model.bill))
    assert wire.process.wait() == 1
    until_sync(lambda: not any(map(is_running, (world.work / "pids").read_text().split())))


def test_a_signal_during_a_reply_counts_what_that_reply_may_cost(world):
    model = world.script(HELD)
    wire = world.wire()
    wire.prompt("Go.")
    until_sync(lambda: model.calls)
    wire.process.terminate()
    assert wire.next("result")["total_cost_usd"] >= model.bill > 0


def test_a_signal_before_the_session_begins_gives_a_result(world):
    world.script(DONE)
    silent = {
        "mcpServers": {"silent": {"command": "sh", "args": ["-c", "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600"]}}
    }
    wire = world.wire(f"--mcp-config={json.dumps(silent)}")
    wire.prompt("Go.")
    until_sync((world.work / "pid").exists)
    wire.process.terminate()
    assert wire.next("result")["errors"] == ["stopped before the session began"]
    assert wire.process.wait() != 0
    until_sync(lambda: not is_running((world.work / "pid").read_text().strip()))
