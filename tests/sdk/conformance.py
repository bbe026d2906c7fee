"""Runs each scenario on the SDK's bundled CLI and on Fleet, and holds the differences against docs/migrating.md.

Name scenarios as arguments to run only those, and see every record and difference.
"""

import logging
import re
import sys
import tempfile
import tomllib
import warnings
from pathlib import Path

import anyio
import claude_agent_sdk
from comparison import differences, records
from harness import FLEET, PATIENCE_SECONDS, ROOT, World, clear_environment
from scenarios import SCENARIOS

BUNDLED = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"
PATTERNS = tomllib.loads(Path(__file__).with_name("differences.toml").read_text())


def documented_rows():
    table = (ROOT / "docs/migrating.md").read_text().split("## What differs")[1].split("\n#")[0]
    return set(re.findall(r"^\| (.+?) \|", table, re.MULTILINE)[2:])


async def play(name, engine):
    with tempfile.TemporaryDirectory() as temporary, World(Path(temporary), engine) as world:
        folder = world.work.parent
        (folder / "outside.txt").write_text("outside\n")
        with anyio.fail_after(PATIENCE_SECONDS):
            found = [record async for seen in SCENARIOS[name](world) for record in records(seen, folder)]
        files = {path.name: path.read_text() for path in world.work.iterdir() if path.is_file()}
        return [*found, ("files", files), ("api", {"rejections": world.model.ask({})["rejections"]})]


async def main(chosen):
    occurred, faults = set(), []
    for name in chosen or SCENARIOS:
        sides = await play(name, BUNDLED), await play(name, FLEET)
        rows = set()
        for line in dict.fromkeys(f"{name} {difference}" for difference in differences(*sides)):
            matches = {(row, it) for row, patterns in PATTERNS.items() for it in patterns if re.match(it, line)}
            occurred |= matches
            rows |= {row for row, _ in matches}
            if not matches:
                faults.append(f"unexplained: {line}")
            if chosen:
                print(line)
        if chosen:
            print("The CLI:", *sides[0], "Fleet:", *sides[1], sep="\n")
        print(f"{name}: {', '.join(sorted(rows)) or 'the same'}", flush=True)

    faults += [f"not in both the table and differences.toml: {row}" for row in documented_rows() ^ PATTERNS.keys()]
    if not chosen:
        expected = {(row, it) for row, patterns in PATTERNS.items() for it in patterns or [None]}
        faults += [f"no longer occurs: {row}: {pattern}" for row, pattern in expected - occurred]
    print(*faults, f"{len(chosen or SCENARIOS)} scenarios, {len(faults)} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    clear_environment()
    # Many scenarios fail or shadow a callback on purpose.
    logging.disable()
    warnings.simplefilter("ignore")
    sys.exit(anyio.run(main, sys.argv[1:]))
