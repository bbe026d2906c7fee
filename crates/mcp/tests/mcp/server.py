"""A small MCP server on standard input and output. Its first argument picks a fault."""

import json
import os
import signal
import subprocess
import sys
import time

FAULT = sys.argv[1]
TOOLS = ["about", "die", "flood", "hold", "release", "cancelled"]
held = []
cancelled = []


def send(request, result):
    print(
        json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}),
        flush=True,
    )


def say(request, text):
    send(request, {"content": [{"type": "text", "text": text}]})


def call(request):
    name = request["params"]["name"]
    if name == "about":
        helper = subprocess.Popen(["/bin/sleep", "300"], start_new_session=True)
        about = {
            "ids": [os.getpid(), helper.pid],
            "cwd": os.getcwd(),
            "env": dict(os.environ),
        }
        say(request, json.dumps(about))
    elif name == "die":
        sys.exit("out of cheese")
    elif name == "flood":
        say(request, "x" * (17 << 20))
    elif name == "hold":
        held.append(request)
    elif name == "release":
        say(request, str(len(held)))
        while held:
            say(held.pop(), "released")
    elif name == "cancelled":
        say(request, str(len(cancelled)))


if FAULT == "crash":
    sys.exit("noise\n" * 50_000 + f"bad key {os.environ['KEY']} or {sys.argv[3]}")
if FAULT == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)

print("A banner that is not JSON", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    method = message.get("method")
    if method == "initialize":
        info = {"name": "test", "version": "1"}
        send(
            message,
            {"protocolVersion": "2024-11-05", "capabilities": {}, "serverInfo": info},
        )
    elif method == "tools/list":
        send(message, {"tools": [{"name": name, "inputSchema": {}} for name in TOOLS]})
    elif method == "tools/call":
        call(message)
    elif method == "notifications/cancelled":
        cancelled.append(message)

if FAULT == "stubborn":
    time.sleep(300)
with open("goodbye", "w"):
    pass
