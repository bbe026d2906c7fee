"""A review, from its webhook to its findings."""

import json

import pytest
from playwright.sync_api import expect
from pull import BUG, FILE, MARKUP, SCRIPT, Pull
from served import Fleet, region


def test_a_review_shows_its_findings_as_text_to_its_own_team(tmp_path, cleanup, visit):
    fleet = Fleet(tmp_path, SCRIPT, cleanup)
    pull = Pull(fleet, cleanup)
    page = visit(fleet.traced().start(), "reviews", fleet.token("viewer"))
    expect(page.get_by_text("No reviews yet")).to_be_visible()
    review = pull.announce()
    page.keyboard.press("1")
    expect(page.locator(".figures")).to_contain_text("Running10 runs · 1 reviewQueued0")
    page.get_by_role("link", name=f"#7 Pay {MARKUP}").click()
    expect(region(page, "Transcript")).to_contain_text("Waiting for the reply")

    fleet.model.open("reviewer")
    expect(page.locator(".heading .badge")).to_have_text("Complete")
    finding = page.get_by_role("article")
    expect(finding.get_by_role("heading")).to_have_text(f"HighPaid twice {MARKUP}")
    expect(finding.locator(".prose")).to_have_text(MARKUP)
    expect(finding.locator("figcaption")).to_have_text(f"{FILE}:2")
    expect(finding.locator(".quoted")).to_have_text(f"2{BUG}")
    expect(region(page, "Coverage").get_by_role("listitem")).to_contain_text(["Skippeduv.lock", f"Reviewed{FILE}"])
    expect(region(page, "Dropped").locator("summary")).to_contain_text(f"Harmless {MARKUP}")
    expect(region(page, "Agents").locator("[data-row]")).to_have_count(3)
    stored = fleet.call(f"/v1/reviews/{review}")
    for name, url in [("Pull request", stored["pull"]["url"]), ("Trace in Jaeger", stored["trace_url"])]:
        expect(page.get_by_role("link", name=name)).to_have_attribute("href", url)
    assert page.locator("main img, #injected").count() == 0

    with page.expect_download() as download:
        page.get_by_role("button", name="Save audit").click()
    lines = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert (lines[0]["event"], lines[0]["trigger"], lines[0]["team"]) == ("review_started", "webhook", "web")
    assert sorted(line["tool"] for line in lines if "tool" in line) == ["ReportFinding"] * 2 + ["Verdict"] * 2
    assert fleet.fetch("/v1/audit") == download.value.path().read_bytes()

    other = fleet.token(team="ops")
    page = visit(fleet, f"reviews/{review}", other)
    expect(page.get_by_text("There is no such review.")).to_be_visible()
    page.keyboard.press("3")
    expect(page.get_by_text("No reviews yet")).to_be_visible()
    assert fleet.fetch("/v1/audit", token=other) == b""
    for path in [f"reviews/{review}/agents", f"reviews/{review}/steps?agent={lines[1]['agent']}", f"audit?id={review}"]:
        with pytest.raises(OSError, match="404"):
            fleet.fetch(f"/v1/{path}", token=other)
