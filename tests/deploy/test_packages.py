"""Installs each package outside the checkout, and uses it where no file of the checkout can be seen."""

import json
import os
import shutil
import sys

import pytest
from harness import PROGRAMS, ROOT
from outside import FAULTY, TITLE, attempt, run

TARGET = PROGRAMS.parent
# Cargo needs its home folder.
BUILDER = dict(os.environ)
VERSION = run("make", "--silent", "--no-print-directory", "version", cwd=ROOT).strip()
COMMIT = ["-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "--message", "Test"]


def cargo_install(prefix, target, *source):
    build = ["--locked", "--target-dir", target, *BUILDER["CARGO_BUILD"].split()]
    run("cargo", "install", *source, "--root", prefix, *build, env=BUILDER)


def from_path(prefix):
    cargo_install(prefix, TARGET, "--path", ROOT / "crates/cli")


def from_git(prefix):
    repository = TARGET / "package-source"
    shutil.rmtree(repository, ignore_errors=True)
    run("git", "init", "--bare", repository)
    for words in [["add", "--all"], COMMIT]:
        run("git", "--git-dir", repository, "--work-tree", ROOT, *words, cwd=ROOT)
    # In the checkout's own target folder, Cargo would reuse that build and read no file of the clone.
    cargo_install(prefix, prefix.parent / "build", "--git", repository.as_uri(), "fleet-cli")
    shutil.rmtree(prefix.parent / "build")


def from_archive(prefix):
    (archive,) = TARGET.glob(f"dist/fleet-{VERSION}-*.tar.gz")
    run("sha256sum", "--check", f"{archive}.sha256", cwd=archive.parent)
    run("tar", "--extract", "--file", archive, "--strip-components=1", "--directory", prefix)
    for file in [
        "bash-completion/completions/fleet",
        "zsh/site-functions/_fleet",
        "fish/vendor_completions.d/fleet.fish",
    ]:
        assert "fail-on" in (prefix / "share" / file).read_text()


def from_wheel(prefix):
    (wheel,) = TARGET.glob(f"dist/fleet_agents-{VERSION}-*.whl")
    run(sys.executable, "-m", "venv", prefix)
    run(prefix / "bin/pip", "install", "--no-index", wheel)
    found = run(prefix / "bin/python", "-c", "import fleet_agents; print(fleet_agents.cli_path())", cwd=prefix)
    assert found == f"{prefix}/bin/fleet\n"


@pytest.mark.parametrize("install", [from_archive, from_wheel, from_path, from_git])
def test_it_reviews_and_has_sandboxes(install, model, tmp_path):
    prefix, work = tmp_path / "prefix", tmp_path / "work"
    prefix.mkdir()
    install(prefix)
    run("git", "init", work)
    run("git", *COMMIT, "--allow-empty", cwd=work)
    (work / "share.py").write_text(FAULTY)
    variables = {"ANTHROPIC_API_KEY": model.address["key"], "ANTHROPIC_BASE_URL": model.address["url"]}

    container = ["docker", "run", "--rm", "--network=host", f"--user={os.getuid()}", f"--workdir={work}"]
    container += [f"--volume={tmp_path}:{tmp_path}", f"--env=HOME={tmp_path}"]
    container += [f"--env={name}={value}" for name, value in variables.items()]
    report = json.loads(run(*container, "fleet-test:tools", prefix / "bin/fleet", "review", "--format=json"))
    assert report["status"] == "complete"
    assert [(it["path"], it["line"], it["title"], it["verified"]) for it in report["findings"]] == [
        ("share.py", 2, TITLE, True)
    ]

    variables |= {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    checked = attempt(prefix / "bin/fleet", "doctor", "--sandbox-image=fleet-test:bare", env=variables, cwd=work)
    assert "a confined container starts and runs commands" in checked.stdout
