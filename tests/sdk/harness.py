"""A scripted model, an empty home and a workspace, and the ways to run an engine in them."""

import json
import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import anyio
from claude_agent_sdk import (
    AssistantMessage,
    ClaudeAgentOptions,
    HookMatcher,
    ResultMessage,
    SystemMessage,
    ToolResultBlock,
    UserMessage,
    create_sdk_mcp_server,
    query,
    tool,
)

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
FLEET = PROGRAMS / "fleet"
PATIENCE_SECONDS = 60
STREAMING = ["--output-format", "stream-json", "--verbose", "--input-format", "stream-json"]
SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


def clear_environment():
    """The SDK gives the engine this process's variables, so no real key, endpoint, proxy or home may be left."""
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{path}"


def say(text, **more):
    return {"blocks": [{"type": "text", "text": text}], **more}


def use(name, **arguments):
    return {"blocks": [{"type": "tool_use", "name": name, "input": arguments}]}


def together(*replies):
    return {"blocks": [block for reply in replies for block in reply["blocks"]]}


def think(thought):
    return {"blocks": [{"type": "thinking", "thinking": thought}]}


def fail(status, kind, **more):
    return {"error": [status, kind], **more}


def delegate(prompt, kind="general-purpose", background=False):
    return use("Agent", description="A job", prompt=prompt, subagent_type=kind, run_in_background=background)


DONE = say("Done.")
HELD = say("Late.", gate="held")
WRITE = use("Write", file_path="new.txt", content="new\n")


def hook(event, answer, matcher=None, **more):
    """The `hooks` option for one callback. `answer` is its output, or an async function of its input."""

    async def callback(given, _tool_use_id, _context):
        return await answer(given) if callable(answer) else answer

    return {event: [HookMatcher(matcher=matcher, hooks=[callback], **more)]}


def specific(event, **fields):
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


async def raising(*_):
    raise RuntimeError("the callback broke")


def answering(answer, asked=None):
    """A permission callback that always gives this answer, and notes each question in `asked`."""

    async def callback(name, arguments, context):
        if asked is not None:
            asked.append((name, arguments, context))
        return answer

    return callback


def calculator():
    @tool("add", "Adds two numbers", {"a": int, "b": int})
    async def add(arguments):
        return {"content": [{"type": "text", "text": str(arguments["a"] + arguments["b"])}]}

    return {"calc": create_sdk_mcp_server("calc", tools=[add, tool("broken", "Always fails", {})(raising)])}


class Model:
    """The testkit's scripted model, in a process of its own."""

    def __init__(self, script, cleanup):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = cleanup.enter_context(subprocess.Popen([PROGRAMS / "fleet-scripted-model"], **pipes))
        self.address = self.ask(script)

    def ask(self, value):
        print(json.dumps(value), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def open(self, gate):
        self.ask({"open": gate})

    @property
    def calls(self):
        return self.ask({})["calls"]

    @property
    def bill(self):
        return self.ask({})["bill_usd"]


class Run(list):
    """The messages of a run, and the exception that followed them."""

    error = None

    def of(self, kind):
        return [message for message in self if isinstance(message, kind)]

    def system(self, subtype):
        return [message.data for message in self.of(SystemMessage) if message.subtype == subtype]

    @property
    def result(self):
        assert len(self.of(ResultMessage)) == 1, (self, self.error)
        return self.of(ResultMessage)[0]

    @property
    def texts(self):
        blocks = [block for message in self.of(AssistantMessage) for block in message.content]
        return [block.text for block in blocks if hasattr(block, "text")]

    @property
    def tool_results(self):
        blocks = [block for message in self.of(UserMessage) for block in message.content]
        return [block for block in blocks if isinstance(block, ToolResultBlock)]


async def collect(messages):
    run = Run()
    try:
        with anyio.fail_after(PATIENCE_SECONDS):
            async for message in messages:
                run.append(message)
    except TimeoutError:
        raise
    except Exception as error:  # noqa: BLE001 - the SDK raises a bare Exception for a refused request
        run.error = error
    return run


async def turn(client, prompt):
    await client.query(prompt)
    return await collect(client.receive_response())


async def until(condition):
    """For what another process does without telling this one."""
    with anyio.fail_after(PATIENCE_SECONDS):
        while not (value := condition()):
            await anyio.sleep(0.02)
    return value


def until_sync(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


class Wire:
    """An engine, spoken to in raw JSON lines."""

    def __init__(self, process):
        self.process = process
        self.seen = []

    def send(self, value):
        self.process.stdin.write(json.dumps(value).encode() + b"\n")
        self.process.stdin.flush()

    def prompt(self, content, **more):
        message = {"role": "user", "content": content}
        self.send({"type": "user", "session_id": "", "parent_tool_use_id": None, "message": message, **more})

    def request(self, subtype, **fields):
        self.send({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype, **fields}})

    def control(self, subtype, **fields):
        self.request(subtype, **fields)
        return self.next("control_response")["response"]

    def answer(self, request, response):
        body = {"subtype": "success", "request_id": request["request_id"], "response": response}
        self.send({"type": "control_response", "response": body})

    def next(self, *kinds):
        for line in self.process.stdout:
            self.seen.append(json.loads(line))
            if self.seen[-1]["type"] in kinds:
                return self.seen[-1]
        raise AssertionError(f"no {kinds} came: {self.seen} {self.process.stderr.read()}")

    def close(self):
        self.process.stdin.close()
        self.seen.extend(map(json.loads, self.process.stdout))
        return self.process.wait(PATIENCE_SECONDS)


class World(ExitStack):
    """Ends every process that it started when it is left."""

    def __init__(self, folder, engine=FLEET):
        super().__init__()
        self.engine = engine
        self.home, self.work = folder.resolve() / "home", folder.resolve() / "work"
        self.home.mkdir()
        self.work.mkdir()
        (self.work / "notes.txt").write_text("alpha\nbeta\n")
        self.model = None

    def script(self, *turns, **by_prompt):
        """`turns` answer any conversation but those whose first prompt holds one of the keywords."""
        self.model = Model({"": turns, **by_prompt}, self)
        return self.model

    @property
    def env(self):
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "ANTHROPIC_BASE_URL": self.model.address["url"],
            "ANTHROPIC_API_KEY": self.model.address["key"],
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def options(self, env=None, **options):
        return ClaudeAgentOptions(cli_path=self.engine, cwd=self.work, env=self.env | (env or {}), **options)

    async def query(self, prompt="Go.", **options):
        return await collect(query(prompt=prompt, options=self.options(**options)))

    def start(self, *command, env=None):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = self.enter_context(subprocess.Popen(command, cwd=self.work, env=self.env | (env or {}), **pipes))
        self.callback(process.kill)
        return process

    def run(self, *command, given=""):
        settings = {"cwd": self.work, "env": self.env, "timeout": PATIENCE_SECONDS}
        return subprocess.run(command, input=given, capture_output=True, text=True, check=False, **settings)

    def wire(self, *flags):
        env = {"CLAUDE_CODE_ENTRYPOINT": "sdk-ts", "CLAUDE_CODE_SDK_READS_SESSION_STATE": "1"}
        return Wire(self.start(self.engine, *STREAMING, *flags, env=env))
