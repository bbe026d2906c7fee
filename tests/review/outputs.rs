use fleet_testkit::Reply;
use serde_json::json;

use crate::support::{Machine, reviewers::*, run};

/// A partial review with one finding whose text tries to be more than text.
fn review(format: &str) -> String {
    let machine = Machine::with_repository(&[]);
    machine.commit(&[("my app.py", "a = 1\nb = '\x1b[2J'\nc = 3\n"), ("yarn.lock", "x")]);
    let model = reviewing(|role, turn, _| {
        let mut claim = claim("my app.py", 2, "b =", "Tell @admin\x1b[31m");
        claim["body"] = json!("Use `c`.\n::error::![x](https://example.com/x)");
        match (role, turn) {
            ("correctness", 0) => Some(report([claim])),
            ("security", _) => Some(Reply::empty().stop_reason("refusal")),
            _ => None,
        }
    });
    let ran = run(machine.fleet(&model).args(["review", "--base=main", "--format", format]));
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(3), ""));
    ran.stdout
}

#[test]
fn text() {
    let expected = r"HIGH Tell @admin\u{1b}[31m
  at my app.py:2  from correctness

    1 │ a = 1
  > 2 │ b = '\u{1b}[2J'
    3 │ c = 3

  │ Use `c`.
  │ ::error::![x](https://example.com/x)

Skipped (lock file)
  - yarn.lock

Not reviewed (security: The model declined to answer)
  - my app.py

Review is partial: 1 finding, 0 files reviewed, 1 NOT reviewed, 1 skipped.
";
    assert_eq!(review("text").split_once("Cost ").unwrap().0, expected);
}

#[test]
fn markdown() {
    let markdown = review("markdown").replace('\u{2060}', "·");
    for piece in [
        "**Review is partial: ",
        "## Not reviewed\n\n- security: The model declined to answer: `my app.py`\n",
        "### high: Tell @·admin",
        "> 2 | b = '\\u{1b}[2J'\n",
        "Use `c`.\n\\:·:·error:·:·\\!·\\[x\\](https:·\\/\\/example.com\\/x)\n",
    ] {
        assert!(markdown.contains(piece), "{piece:?} is not in {markdown}");
    }
}

#[test]
fn sarif() {
    let log: serde_json::Value = serde_json::from_str(&review("sarif")).unwrap();
    let (result, invocation) = (&log["runs"][0]["results"][0], &log["runs"][0]["invocations"][0]);
    assert_eq!(
        [&log["version"], &result["ruleId"], &result["level"]],
        ["2.1.0", "correctness", "error"]
    );
    assert!(result["message"]["text"].as_str().unwrap().starts_with(r"Tell @admin\\u{1b}"));
    let place = json!({"artifactLocation": {"uri": "my%20app.py"}, "region": {"startLine": 2, "endLine": 2}});
    assert_eq!(result["locations"], json!([{"physicalLocation": place}]));
    assert_eq!(
        (&invocation["executionSuccessful"], &invocation["toolExecutionNotifications"][0]["level"]),
        (&json!(false), &json!("error"))
    );
}

#[test]
fn the_closing_advice_fits_the_cause() {
    for (reply, budget, advice) in [
        (Reply::text("Done."), "0.01", "Raise --max-budget-usd"),
        (Reply::empty(), "5", "Run it again"),
        (Reply::error(400, "invalid_request_error"), "5", "Review failed"),
    ] {
        let model = reviewing(move |_, _, _| Some(reply.clone()));
        let text = run(small_change().fleet(&model).args([
            "review",
            "--base=main",
            "--max-budget-usd",
            budget,
        ]))
        .stdout;
        assert!(text.lines().nth_back(1).unwrap().starts_with(advice), "{text}");
    }
}
