"""Times the list calls and the pages with many stored runs and reviews. Exits with 1 if one takes over 200 ms.

A few runs and a review are really made. The server is then stopped, and their lines in the registry, the docket and the
ledger are copied under new ids, over 29 days, 20 teams and 200 repositories that each have a limit.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "sdk"))

import harness
from harness import DONE, delegate, together, use
from playwright.sync_api import sync_playwright
from pull import SCRIPT, Pull
from served import ADMIN, Fleet, launch_chromium

TARGET_MS, ROUNDS, SPREAD_MS = 200, 9, 29 * 86_400_000
TEAMS, REPOSITORIES = 20, 200
TURNS = [use("Glob", pattern="*")] * 29 + [DONE]
WORK = {"Small": [DONE], "Lead": [together(*[delegate("Help")] * 8), *TURNS[1:]], "Help": TURNS}

# From the change of address until the frame that shows the page has been drawn.
TURN_TO = """async (path) => {
  const [old, began] = [document.querySelector("main"), performance.now()];
  location.hash = path;
  await new Promise((done) => new MutationObserver(() => old.isConnected || done()).observe(app, { childList: true }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  if (/Cannot show|Not found/.test(document.title)) throw new Error(app.innerText);
  return performance.now() - began;
}"""
NOTE_FIRST_DRAWING = """new MutationObserver(() => {
  if (document.querySelector(".figures")) requestAnimationFrame(() => setTimeout(() => (window.drawn ??= performance.now())));
}).observe(document, { childList: true, subtree: true })"""


def multiply(journals, small, count):
    def lines(name, mark):
        return [line for line in (journals / f"{name}.jsonl").read_text().splitlines() if mark in line]

    run, review = (
        json.loads(lines("registry", small)[-1])["run"],
        json.loads(lines("reviews", "complete")[-1])["review"],
    )
    entries = "\n".join(lines("ledger", small)) + "\n"
    granted = json.loads(lines("ledger", f'"held":[{{"agent":"{small}"')[0])["held"][1]["at"]
    with ExitStack() as files:
        names = ["registry", "reviews", "ledger"]
        registry, docket, ledger = (files.enter_context((journals / f"{name}.jsonl").open("a")) for name in names)
        for number in range(10, count + 10):
            at, team = granted - SPREAD_MS + number * SPREAD_MS // (count + 10), f"team-{number % TEAMS}"
            repository = f"git.example.com/acme/service-{number % REPOSITORIES}"
            copy = {"number": number, "team": team, "created": at, "updated": at}
            pull = {"url": f"{review['address']['url']}{number}", "number": number}
            changed = {"id": str(uuid.uuid4()), "keys": [], "address": review["address"] | pull}
            print(json.dumps({"review": review | copy | changed}), file=docket)
            title = f"Look into the failing nightly build number {number}, and say what broke it"
            changed = {"id": str(uuid.uuid4()), "repository": repository, "title": title}
            print(json.dumps({"run": run | copy | changed}), file=registry)
            own = entries.replace(small, changed["id"]).replace(str(granted), str(at))
            ledger.write(own.replace('"team:default"', f'"team:{team}","repository:{repository}"'))


def time_call(fleet, path, token):
    began = time.perf_counter()
    fleet.fetch(path, token=token)
    return (time.perf_counter() - began) * 1000


def measure(folder, count, cleanup):
    """Gives each measurement's name, and a function that takes it once."""
    fleet = Fleet(folder, SCRIPT | WORK, cleanup)
    pull = Pull(fleet, cleanup)
    fleet.start().model.open("reviewer")
    small, large, review = fleet.submit("Small"), fleet.submit("Lead"), pull.announce()
    assert [fleet.result(run)["subtype"] for run in (small, large)] == ["success"] * 2
    pull.await_report(review)
    for number in range(REPOSITORIES):
        fleet.limit(f"repository:git.example.com/acme/service-{number}", "month", 500)
    fleet.kill()
    multiply(folder / "state/served/journals", small, count)
    began = time.perf_counter()
    viewer = fleet.start().token("viewer", "team-7")
    print(f"start-up with {count} runs and as many reviews: {time.perf_counter() - began:.2f} s")
    assert [len(fleet.call(f"/v1/{it}", token=viewer)[it]) for it in ("runs", "reviews")] == [50, 50]
    assert fleet.call("/v1/runs?before=11")["runs"][0]["cost_usd"] > 0

    lists = ["", "?limit=1000", f"?before={count // 2}", "?status=failed", "?team=nobody"]
    paths = [f"/v1/{section}{query}" for section in ("runs", "reviews") for query in lists]
    paths += ["/v1/runs?search=nowhere", "/v1/reviews?repository=git.example.com/acme/none"]
    paths += ["/v1/overview", "/v1/budget", "/v1/budget/trends"]
    paths += [f"/v1/runs/{large}/agents", f"/v1/runs/{large}/steps?agent={large}"]
    for path in paths:
        yield f"GET {path.replace(large, 'ID')}", lambda path=path: time_call(fleet, path, ADMIN)
    yield "GET /v1/runs, for one team", lambda: time_call(fleet, "/v1/runs", viewer)

    page = launch_chromium(cleanup.enter_context(sync_playwright())).new_page()
    page.add_init_script(NOTE_FIRST_DRAWING)
    page.goto(f"{fleet.url}/#/?token={ADMIN}")

    def reload():
        page.reload()
        # The page times itself. Playwright's polling runs in its thread, and would add about 45 ms.
        time.sleep(0.6)
        return page.wait_for_function("() => window.drawn").json_value()

    yield "page: overview, on a reload", reload
    pages = {"overview": "", "runs": "runs", "a search that finds nothing": "runs?search=nowhere", "reviews": "reviews"}
    pages |= {"a run of 9 agents and 270 turns": f"runs/{large}", "a review": f"reviews/{review}"}
    for name, path in pages.items():
        yield f"page: {name}", lambda path=path: [page.evaluate(TURN_TO, f"/{to}") for to in ("approvals", path)][1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the folder of a release build of the workspace")
    parser.add_argument("--runs", type=int, default=100_000, help="how many runs, and how many reviews")
    arguments, missed = parser.parse_args(), False
    harness.PROGRAMS = arguments.programs.resolve()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        for name, take in measure(Path(folder), arguments.runs, cleanup):
            times = [take() for _ in range(ROUNDS)]
            median = statistics.median(times)
            missed |= median > TARGET_MS
            print(f"{name}: median {median:.0f} ms, slowest {max(times):.0f} ms{' MISSED' * (median > TARGET_MS)}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
