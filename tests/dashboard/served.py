"""A real `fleet serve` with a scripted model, and a real Chromium."""

import json
import os
import shutil
import subprocess
import time
import urllib.request

import harness

ADMIN = "fleet-test-admin-token"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
PATIENCE_MS = harness.PATIENCE_SECONDS * 1000


def launch_chromium(playwright):
    program = shutil.which("chromium")
    assert program, "chromium is missing: run the tests with `make test`"
    return playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def eventually(attempt):
    deadline = time.monotonic() + harness.PATIENCE_SECONDS
    while not (found := attempt()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


class Fleet:
    def __init__(self, home, script, cleanup):
        self.home, self.model = home, harness.Model(script, cleanup)
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "FLEET_STATE_DIR": str(home / "state"),
            "FLEET_TOKEN": ADMIN,
            "FLEET_LISTEN": "127.0.0.1:0",
            "GIT_CONFIG_NOSYSTEM": "1",
            "ANTHROPIC_API_KEY": self.model.address["key"],
            "ANTHROPIC_BASE_URL": self.model.address["url"],
        }
        self.process = None
        cleanup.callback(self.kill)

    def start(self, **variables):
        """A second start takes the first's address."""
        self.variables |= variables
        command = [harness.PROGRAMS / "fleet", "serve", "--budget-usd=1000000"]
        self.process = subprocess.Popen(command, env=self.variables, cwd=self.home, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip().removeprefix("FLEET_URL=")
        assert self.url, "the server did not start"
        self.variables["FLEET_LISTEN"] = self.url.removeprefix("http://")
        return self

    def traced(self):
        """The scripted model stands in for a collector, and refuses the spans."""
        endpoint = self.model.address["url"]
        self.variables |= {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "FLEET_JAEGER_URL": "https://jaeger.example.com"}
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process.stdout.close()

    def fetch(self, path, body=None, token=ADMIN, method=None, headers=None):
        text = body if isinstance(body, str | None) else json.dumps(body)
        headers = {"Authorization": f"Bearer {token}", **(headers or {})}
        request = urllib.request.Request(self.url + path, text and text.encode(), headers, method=method)
        with DIRECT.open(request) as response:
            return response.read()

    def call(self, *arguments, **more):
        return json.loads(self.fetch(*arguments, **more))

    def token(self, role="member", team="web"):
        return self.call("/v1/tokens", {"name": f"{team}-{role}", "role": role, "team": team})["token"]

    def limit(self, scope, period, dollars):
        self.call("/v1/budget/limits", {"scope": scope, "period": period, "limit_usd": dollars}, method="PUT")

    def submit(self, prompt, token=ADMIN, **options):
        return self.call("/v1/runs", {"prompt": prompt, "options": options}, token)["id"]

    def result(self, run):
        return eventually(lambda: self.call(f"/v1/runs/{run}")["result"])
