"""What a deployed fleet talks to, and the ways to talk to it: the model, a Gitea, commands and HTTP."""

import base64
import json
import os
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from pathlib import Path

from harness import DONE, PROGRAMS, say, use

SERVICES = PROGRAMS.parent / "services"
PATIENCE_SECONDS = 600
NOBODY = 65534

FAULTY = "def share(total, people):\n    return total / (people - people)\n"
TITLE = "Divides by zero"
FINDING = {"path": "share.py", "line": 2, "quote": "people - people", "severity": "high", "body": "It always fails."}
LOOK = use("Glob", pattern="*")
SCRIPT = {
    "": [DONE],
    "You are the arithmetic reviewer": [use("ReportFinding", title="Cannot count", **FINDING), DONE],
    "You are the correctness reviewer": [use("ReportFinding", title=TITLE, **FINDING), DONE],
    "Try to refute this claim": [use("Verdict", confirmed=True, reason="It does."), DONE],
    "Work": [LOOK, LOOK, DONE],
    "Say where you are": [use("Bash", command="cat /proc/1/comm"), DONE],
    "Outlast a drain": [LOOK | {"gate": "drain"}, DONE],
    "Outlast a death": [LOOK, say("Lost.", gate="never", then=DONE)],
    "Outlast an upgrade": [LOOK | {"gate": "upgrade"}, DONE],
}


def run(*command, given=None, **settings):
    ran = attempt(*command, given=given, **settings)
    assert ran.returncode == 0, f"{command}\n{ran.stdout}\n{ran.stderr}"
    return ran.stdout


def attempt(*command, given=None, **settings):
    return subprocess.run(command, input=given or "", capture_output=True, text=True, check=False, **settings)


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        with suppress(OSError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.5)


def start(cleanup, *command, **settings):
    process = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL, **settings))
    cleanup.callback(process.kill)
    return process


def free_port(host):
    with socket.create_server((host, 0)) as listener:
        return listener.getsockname()[1]


def expose(url, host, cleanup):
    """Gives a server on loopback an address on `host`, which containers can reach."""
    address = urllib.parse.urlsplit(url)

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((address.hostname, address.port)) as server:
                threading.Thread(target=copy, args=(server, self.request), daemon=True).start()
                copy(self.request, server)

    relay = cleanup.enter_context(socketserver.ThreadingTCPServer((host, 0), Relay))
    relay.daemon_threads = True
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    cleanup.callback(relay.shutdown)
    return f"http://{host}:{relay.server_address[1]}"


class Api:
    def __init__(self, url, token):
        self.url, self.token = url, token

    def send(self, path, body=None, method=None):
        headers = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        with urllib.request.urlopen(request, timeout=120) as answer:
            return answer.read().decode()

    def __call__(self, *request):
        return json.loads(self.send(*request) or "null")

    def status(self, path):
        try:
            self.send(path)
        except urllib.error.HTTPError as error:
            return error.code
        return 200


class Fleet(Api):
    def submit(self, prompt, team=None, **options):
        return self("/v1/runs", {"prompt": prompt, "team": team, "options": options})["id"]

    def result(self, run):
        return until(lambda: self(f"/v1/runs/{run}")["result"])

    def complete(self, prompt, **options):
        result = self.result(run := self.submit(prompt, **options))
        assert result["subtype"] == "success", result
        return run

    def standing(self, scope="fleet", period="forever"):
        return next(it for it in self("/v1/budget")["scopes"] if (it["scope"], it["period"]) == (scope, period))

    def review_of(self, pull):
        def ended():
            reviews = self(f"/v1/reviews?pull={pull['html_url']}")["reviews"]
            return next((it for it in reviews if it["status"] not in ("queued", "running")), None)

        return until(ended)


class Gitea:
    """A real one, where `owner` has the repository `shop` and `reviewer` may write to it."""

    def __init__(self, host, cleanup):
        self.home = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        port = free_port(host)
        self.url = f"http://{host}:{port}"
        # It refuses to be root, and the target folder may be closed to anyone else.
        shutil.copy(SERVICES / "gitea", self.home)
        (self.home / "app.ini").write_text(
            f"[server]\nHTTP_ADDR={host}\nHTTP_PORT={port}\nROOT_URL={self.url}/\nDISABLE_SSH=true\n"
            "OFFLINE_MODE=true\n[database]\nDB_TYPE=sqlite3\nSQLITE_TIMEOUT=60000\n[security]\nINSTALL_LOCK=true\n"
            "[cron]\nENABLED=false\n[cron.update_checker]\nENABLED=false\n[oauth2]\nENABLED=false\n"
            "[webhook]\nALLOWED_HOST_LIST=loopback,private\nDELIVER_TIMEOUT=60\n"
        )
        self.user = {"env": {"PATH": os.environ["PATH"], "HOME": str(self.home), "USER": "gitea"}, "cwd": self.home}
        if os.getuid() == 0:
            run("chown", "--recursive", str(NOBODY), self.home)
            self.user |= {"user": NOBODY, "group": NOBODY}
        self.program = [self.home / "gitea", "--work-path", self.home, "--config", self.home / "app.ini"]
        self.command("migrate")
        for name in ["owner", "reviewer"]:
            details = f"--email {name}@example.test --random-password --must-change-password=false"
            self.command(f"admin user create --username {name} {details}")
        self.owner = Api(f"{self.url}/api/v1/", self.new_token("owner", "all"))
        start(cleanup, *self.program, "web", **self.user)
        until(lambda: self.owner("user"))
        self.owner("user/repos", {"name": "shop", "auto_init": True, "private": True, "default_branch": "main"})
        self.shop = Api(f"{self.url}/api/v1/repos/owner/shop/", self.owner.token)
        self.shop("collaborators/reviewer", {"permission": "write"}, "PUT")

    def command(self, words):
        return run(*self.program, *words.split(), **self.user)

    def new_token(self, user="reviewer", scopes="write:repository,write:issue,read:user"):
        details = f"--username {user} --token-name {time.time_ns()} --scopes {scopes} --raw"
        return self.command(f"admin user generate-access-token {details}").strip()

    def send_webhooks(self, fleet, secret):
        for hook in self.shop("hooks"):
            self.shop(f"hooks/{hook['id']}", None, "DELETE")
        config = {"url": f"{fleet.url}/webhooks/gitea", "content_type": "json", "secret": secret}
        self.shop("hooks", {"type": "gitea", "active": True, "events": ["pull_request"], "config": config})

    def propose(self, branch):
        content = base64.b64encode(f"{FAULTY}# {branch}\n".encode()).decode()
        self.shop("contents/share.py", {"content": content, "new_branch": branch})
        return self.shop("pulls", {"head": branch, "base": "main", "title": "Share the bill"})

    def comments(self, pull):
        reviews = f"pulls/{pull['number']}/reviews"
        return [comment for review in self.shop(reviews) for comment in self.shop(f"{reviews}/{review['id']}/comments")]


def assert_reviewed(fleet, gitea, branch, title):
    pull = gitea.propose(branch)
    review = fleet.review_of(pull)
    assert (review["status"], review["trigger"]) == ("complete", "webhook"), review
    (comment,) = gitea.comments(pull)
    assert (comment["path"], comment["position"]) == ("share.py", 2)
    assert title in comment["body"]
    return review
