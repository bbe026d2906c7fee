"""Signing in, roles and teams."""

from harness import DONE, WRITE
from playwright.sync_api import expect
from served import eventually


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_signing_in_and_out_and_a_revoked_token(serve, visit):
    fleet = serve({})
    token, page = fleet.token(), visit(fleet, "runs", token=None)
    for wrong, refusal in [("tökén", "That is not a token."), ("guess", "The token is unknown, or was revoked.")]:
        sign_in(page, wrong)
        expect(page.get_by_role("alert")).to_have_text(refusal)
    sign_in(page, f" {token} ")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    page.reload()
    expect(page.get_by_role("banner")).to_contain_text("member of web")
    assert page.evaluate("localStorage.length") == 0
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_focused()
    page.get_by_label("Stay signed in").check()
    assert page.evaluate("sessionStorage.length") == 0
    sign_in(page, token)
    expect(page.get_by_text("No runs yet")).to_be_visible()
    assert page.evaluate("localStorage.length") == 1
    fleet.call(f"/v1/tokens/{fleet.call('/v1/tokens')['tokens'][0]['id']}", method="DELETE")
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    assert page.evaluate("localStorage.length") == 0


def test_a_team_sees_only_its_own_and_a_viewer_cannot_act(serve, visit):
    fleet = serve({"Secret": [WRITE], "Ours": [DONE]})
    secret = fleet.submit("Secret plan", fleet.token(team="web"), askForApproval=True)
    other = fleet.token(team="ops")
    fleet.result(fleet.submit("Ours", other))
    eventually(lambda: fleet.call("/v1/approvals")["approvals"])

    page = visit(fleet, token=other)
    for path, sign in [
        ("", "Nothing is running"),
        ("runs", "Ours"),
        ("runs?search=secret", "Nothing matches"),
        ("approvals", "Nothing is waiting"),
        (f"runs/{secret}", "There is no such run."),
        ("runs?team=web", "Only an admin may see"),
    ]:
        page.goto(f"{fleet.url}/#/{path}")
        expect(page.get_by_role("main")).to_contain_text(sign)
        assert not any(word in page.inner_text("body") for word in ["Secret", "web", "new.txt"])

    page = visit(fleet, f"runs/{secret}", fleet.token("viewer"))
    expect(page.get_by_role("region", name="Request for Write")).to_contain_text("A member's token can answer it.")
    expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Save audit"])
    assert "token" not in page.url
