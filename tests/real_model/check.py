"""Runs Fleet against a real llama.cpp server. The model is tiny, so this checks the wire and not the answers."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

PRICES = """[models.local]
price = { input = 1, cache_write_5m = 1, cache_write_1h = 1, cache_read = 1, output = 2 }
context_window = 8192
max_output = 100
"""


def wait_for(url, server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        assert server.poll() is None, "llama-server has ended"
        try:
            return direct.open(f"{url}/health", timeout=2).close()
        except OSError:
            time.sleep(0.1)
    raise TimeoutError("llama-server did not start")


def check(fleet, url, home):
    (home / "models.toml").write_text(PRICES)
    env = {"PATH": os.defpath, "HOME": str(home), "FLEET_MODELS": "models.toml"}
    env |= {"ANTHROPIC_API_KEY": "none", "ANTHROPIC_BASE_URL": url}

    def ask(prompt, *flags):
        command = [fleet, "-p", prompt, "--model=local", "--max-budget-usd=1", "--output-format=stream-json", *flags]
        ran = subprocess.run(command, env=env, cwd=home, capture_output=True, text=True, timeout=300, check=False)
        lines = [json.loads(line) for line in ran.stdout.splitlines()]
        assert lines and lines[-1]["subtype"] == "success", ran.stdout + ran.stderr
        print(f"{prompt!r}: {lines[-1]['result']!r}")
        return lines

    plain = ["--tools=", "--system-prompt=Answer in one short sentence."]
    first = ask("What is the capital of France?", "--include-partial-messages", *plain)
    result, usage = first[-1], first[-1]["usage"]
    assert "Paris" in result["result"]
    streamed = "".join(line["event"].get("delta", {}).get("text", "") for line in first if "event" in line)
    assert streamed == result["result"]
    tokens_in = usage["input_tokens"] + usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]
    assert round(result["total_cost_usd"] * 1e6) == tokens_in + 2 * usage["output_tokens"] > 0
    assert result["unconfirmed_cost_usd"] == result["overrun_usd"] == 0

    second = ask("And the capital of Italy?", "--continue", "--tools=Read")[-1]
    assert second["session_id"] == result["session_id"] and second["total_cost_usd"] > result["total_cost_usd"]
    assert second["usage"]["input_tokens"] + second["usage"]["cache_read_input_tokens"] > tokens_in


def main(fleet, llama_server, model):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --ctx-size 8192 --parallel 1 --threads 1 --temp 0 --jinja --offline"
    with tempfile.TemporaryDirectory() as home:
        command = [llama_server, "--model", model, *flags.split()]
        server = subprocess.Popen(command, env={"HOME": home}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            wait_for(f"http://127.0.0.1:{port}", server)
            check(fleet, f"http://127.0.0.1:{port}", Path(home))
        finally:
            server.kill()
            server.wait()
    print("1 passed, 0 failed")


if __name__ == "__main__":
    main(*(str(Path(argument).resolve()) for argument in sys.argv[1:]))
