"""Watching and steering runs."""

import json
import re
import signal

from harness import DONE, HELD, WRITE, delegate, fail, say, together, use
from playwright.sync_api import expect
from pull import MARKUP
from served import Fleet, eventually, region


def status(page):
    return page.locator(".heading .badge")


def test_a_run_updates_live_with_its_tree_cost_and_transcripts(serve, visit):
    fleet = serve(
        {
            "Lead": [{**delegate("Help"), "gate": "lead"}, say("All done.", output_tokens=20_000)],
            "Help": [use("Glob", pattern="*.rs"), say("Found nothing.", gate="helper")],
        }
    )
    run = fleet.submit("Lead the work")
    page = visit(fleet, f"runs/{run}")
    agents, transcript = region(page, "Agents"), region(page, "Transcript")
    expect(transcript).to_contain_text("Waiting for the reply")
    expect(status(page)).to_have_text("Running")

    fleet.model.open("lead")
    agents.get_by_role("link", name="A job").click()
    transcript.get_by_text("*.rs").first.click()
    expect(transcript.get_by_text("It needs no approval.")).to_be_visible()
    fleet.model.open("helper")
    expect(status(page)).to_have_text("Completed")
    expect(transcript).to_contain_text("Found nothing.")
    expect(transcript.get_by_text("It needs no approval.")).to_be_visible()
    expect(region(page, "Answer")).to_contain_text("All done.")
    expect(page.locator(".facts strong")).to_have_text(f"${fleet.model.bill:.2f}")
    expect(agents.locator(".track .model")).to_have_count(4)

    with page.expect_download() as download:
        page.get_by_role("button", name="Save audit").click()
    lines = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert [line["tool"] for line in lines if line["event"] == "tool_call"] == ["Glob", "Agent"]


def test_a_traced_run_links_to_jaeger(tmp_path, cleanup, visit):
    fleet, trace = Fleet(tmp_path, {"Go": [DONE]}, cleanup).traced().start(), "ab" * 16
    run = fleet.call("/v1/runs", {"prompt": "Go"}, headers={"traceparent": f"00-{trace}-{'cd' * 8}-01"})["id"]
    link = visit(fleet, f"runs/{run}").get_by_role("link", name="Trace in Jaeger")
    expect(link).to_have_attribute("href", f"https://jaeger.example.com/trace/{trace}")


def test_requests_are_allowed_and_denied(serve, visit):
    fleet = serve({"Write": [WRITE, use("Write", file_path="other.txt", content=""), DONE]})
    token = fleet.token()
    page = visit(fleet, token=token)
    expect(page.get_by_text("nothing to answer")).to_be_visible()
    run = fleet.submit("Write twice", token, askForApproval=True)
    expect(page).to_have_title("(1) Overview · Fleet")
    page.keyboard.press("4")
    request = region(page, "Request for Write")
    expect(request).to_contain_text("Write twice")
    request.get_by_role("button", name="Allow").click()
    expect(request).to_contain_text("other.txt")
    expect(page.locator("main")).to_be_focused()
    expect(request.get_by_role("button", name="Deny")).to_be_enabled()
    request.get_by_role("textbox").fill("Not that one.")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    fleet.result(run)
    allowed, denied = [result for call in fleet.model.calls for result in call["results"]]
    assert not allowed["is_error"] and denied == {"text": "Not that one.", "is_error": True}


def test_a_run_is_cancelled_and_resumed_and_a_refusal_is_shown(serve, visit):
    fleet = serve({"Wait": [{**HELD, "then": DONE}], "Poor": [DONE]}, FLEET_RUN_BUDGET_USD="5")
    page = visit(fleet, f"runs/{fleet.submit('Wait')}")
    expect(region(page, "Transcript")).to_contain_text("Waiting for the reply")
    eventually(lambda: fleet.model.calls)
    page.get_by_role("button", name="Cancel").click()
    expect(status(page)).to_have_text("Cancelled")
    page.get_by_role("button", name="Resume").click()
    expect(region(page, "Answer")).to_contain_text("Done.")

    page.goto(f"{fleet.url}/#/runs/{fleet.submit('Poor', maxBudgetUsd=0.001)}")
    expect(status(page)).to_have_text("Over budget")
    for dollars, where, sign in [("9", page.get_by_role("alert"), "$5.00"), ("2", status(page), "Completed")]:
        page.get_by_label("More budget").fill(dollars)
        page.keyboard.press("Enter")
        expect(where).to_contain_text(sign)


def test_markup_and_hidden_characters_show_as_text(serve, visit):
    name = "<img src=x onerror=alert(1)>.txt"
    write = use("Write", file_path=name, content=f"{MARKUP}\u202e")
    helper = use("Agent", description=MARKUP, prompt="Help")
    replies = [together(say(MARKUP), write), use("Read", file_path=name), helper, say(MARKUP)]
    fleet = serve({"<img": replies, "Help": [DONE]})
    run = fleet.submit(MARKUP, askForApproval=True)
    page = visit(fleet)

    def assert_text(*places):
        for place in places:
            expect(place).to_contain_text(MARKUP)
        assert page.locator("main img, #injected").count() == 0

    assert_text(region(page, "Running now"))
    page.keyboard.press("4")
    assert_text(page.locator(".approval a"), page.locator(".approval .fields"))
    expect(page.locator(".approval .fields")).to_contain_text("‹U+202E›")
    page.get_by_role("button", name="Allow").click()
    page.keyboard.press("2")
    assert_text(page.get_by_role("table"))
    page.goto(f"{fleet.url}/#/runs/{run}")
    read = page.locator("#step-4")
    assert_text(page.locator("h1"), region(page, "Answer"), region(page, "Agents"), read.locator(".output"))
    assert_text(page.locator("#step-0"), page.locator("#step-1"))
    expect(read.locator("summary")).to_contain_text(name)
    policy = page.reload().headers["content-security-policy"]
    assert "default-src 'none'" in policy and "require-trusted-types-for 'script'" in policy and "unsafe" not in policy


def test_the_list_is_filtered_paged_and_worked_by_keyboard(serve, visit):
    fleet = serve({"Break": [fail(400, "invalid_request_error")]})
    fleet.result(fleet.submit("Break things"))
    for number in range(55):
        fleet.call("/v1/joins", {"title": f"Outside {number}"})
    page = visit(fleet, "runs")
    titles = page.locator("td.title a")
    expect(titles).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(titles).to_have_text([*(f"Outside {number}" for number in range(4, -1, -1)), "Break things"])
    page.keyboard.press("/")
    page.keyboard.type("side 5")
    expect(titles).to_have_text([f"Outside {number}" for number in [54, 53, 52, 51, 50, 5]])
    for key in ["Escape", "j", "j", "j", "k", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("Outside 53")
    expect(page.get_by_text("It runs outside the fleet")).to_be_visible()
    page.keyboard.press("2")
    page.get_by_role("link", name="Failed").click()
    expect(titles).to_have_text(["Break things"])
    expect(page.locator("td.title small")).to_contain_text("400")
    page.goto(f"{fleet.url}/#/runs?status=zzz")
    expect(page.get_by_text("a filter that is not valid")).to_be_visible()
    page.get_by_role("link", name="Clear the filters").click()
    expect(titles).to_have_count(50)

    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.keyboard.press("t")
    page.reload()
    assert page.evaluate(background) != light


def test_the_overview_shows_spend_and_trouble_and_outlasts_an_outage(serve, visit):
    fleet = serve({"Spend": [say("Spent.", output_tokens=20_000)], "Break": [fail(400, "invalid_request_error")]})
    fleet.limit("team:web", "day", 1)
    fleet.result(fleet.submit("Spend", fleet.token()))
    fleet.result(fleet.submit("Break things"))
    page = visit(fleet)
    spend, bill = region(page, "team:web today"), fleet.model.bill
    expect(spend).to_contain_text(f"${bill:.2f}of $1.00{int(bill * 100)}%")
    expect(spend.locator("polyline")).to_have_attribute("points", re.compile(r"^0.00,100.00 .*100.00,\d\d\."))
    expect(region(page, "Needs attention")).to_contain_text("Break things")
    expect(region(page, "Workers")).to_contain_text("0 / 64 slots")

    fleet.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("status")).to_contain_text("The fleet is slow to answer.", timeout=30_000)
    fleet.kill()
    expect(page.get_by_role("status")).to_contain_text("The fleet does not answer.", timeout=30_000)
    expect(spend).to_be_visible()
    fleet.start().call("/v1/pause", {"paused": True}, method="PUT")
    expect(page.get_by_role("status")).to_contain_text("The fleet is paused", timeout=30_000)
    fleet.submit("Spend")
    expect(page.locator(".figures")).to_contain_text("Queued11 run · 0 reviews")
