"""A pull request on an imitation of GitHub, and the reviewers' script for it."""

import json
import subprocess

import harness
from harness import DONE, together, use
from served import eventually

MARKUP = "<img src=x onerror=alert(1)><b id=injected>\"'&amp;"
FILE = "<img src=x onerror=alert(1)>.py"
BUG = f"pay(twice)  # {MARKUP}"


def claim(title, quote, line=2):
    return use("ReportFinding", path=FILE, line=line, quote=quote, severity="high", title=title, body=MARKUP)


SCRIPT = {
    "You are the correctness reviewer": [
        {**together(claim(f"Paid twice {MARKUP}", BUG), claim("A false alarm", "done()", 12)), "gate": "reviewer"},
        DONE,
    ],
    "Paid twice": [use("Verdict", confirmed=True, reason="It does."), DONE],
    "A false alarm": [use("Verdict", confirmed=False, reason=f"Harmless {MARKUP}"), DONE],
}


class Pull:
    def __init__(self, fleet, cleanup):
        self.fleet, folder = fleet, fleet.home / "shop"
        folder.mkdir()
        changed = {FILE: f"begin()\n{BUG}\n" + "step()\n" * 9 + "done()\n", "uv.lock": "version = 1\n"}
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for branch, files in {"main": {"README.md": "Shop\n"}, "change": changed}.items():
            for name, text in files.items():
                (folder / name).write_text(text)
            for words in ["init", f"checkout -B {branch}", "add --all", "commit --message=Change"]:
                subprocess.run([*git, *words.split()], cwd=folder, env=fleet.variables, check=True, capture_output=True)
        command = [harness.PROGRAMS / "fleet-scripted-forge", folder, f"Pay {MARKUP}"]
        forge = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.forge = json.loads(forge.stdout.readline())
        rules = fleet.home / "reviews.toml"
        rules.write_text(
            "version = 1\npoll_secs = 0\n[[repositories]]\nmatch = '*'\nteam = 'web'\nreviewers = ['correctness']"
        )
        fleet.variables |= self.forge["variables"] | {"FLEET_REVIEWS": str(rules)}

    def announce(self):
        """Sends the webhook, and gives the review's id."""
        return self.fleet.call("/webhooks/github", self.forge["body"], headers=self.forge["headers"])["review"]

    def await_report(self, review):
        eventually(lambda: self.fleet.call(f"/v1/reviews/{review}")["status"] == "complete")
