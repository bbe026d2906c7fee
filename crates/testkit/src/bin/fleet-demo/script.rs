//! The replies of the demo's scripted model. Beside four true findings it makes the mistakes that real models make: a
//! wrong line number, a repeat, an invented quote and a false alarm.

use std::time::Duration;

use fleet_testkit::{Reply, Request};
use serde_json::{Value, json};

fn finding(place: (&str, u32), quote: &str, severity: &str, title: &str, body: &str) -> Value {
    json!({"path": place.0, "line": place.1, "quote": quote, "severity": severity, "title": title, "body": body})
}

fn findings_of(task: &str) -> Vec<Value> {
    let double_refund = finding(
        ("orders.py", 15),
        "if order[\"refunded\"]:",
        "high",
        "An order can be refunded more than once",
        "Without this check, each further call of `refund` inserts another payout for the same order.\nRestore it.",
    );
    let is = |name| task.contains(&format!("You are the {name} reviewer"));
    if is("correctness") {
        let body = "Pages count from 1, so page 1 starts at row 20 and the first 20 orders are never listed.\nUse `(page - 1) * PAGE_SIZE`.";
        vec![
            finding(
                ("orders.py", 14),
                "offset = page * PAGE_SIZE",
                "high",
                "The first page of orders is skipped",
                body,
            ),
            double_refund,
        ]
    } else if is("security") {
        let body = "A customer who searches for `' OR 1=1 --` gets every customer's orders.\nPass the pattern as a parameter.";
        vec![
            finding(
                ("orders.py", 17),
                "AND note LIKE '%{text}%'",
                "critical",
                "SQL injection through the search box",
                body,
            ),
            finding(
                ("orders.py", 12),
                "PAGE_SIZE, offset))",
                "high",
                "The offset reaches the query",
                "It may be injected.",
            ),
            double_refund,
        ]
    } else if is("tests") {
        let body = "A length is never negative. Expecting 3, as before, would have caught the skipped page.";
        vec![finding(
            ("test_orders.py", 7),
            "customer_id=1)) >= 0",
            "medium",
            "This test can no longer fail",
            body,
        )]
    } else {
        vec![finding(
            ("orders.py", 5),
            "PAGE_SIZE = 25",
            "low",
            "Unexplained constant",
            "Say why it is 25.",
        )]
    }
}

pub(crate) fn reply(request: &Request) -> Reply {
    let (task, verifying) = (request.prompt(), request.tool_names().contains(&"Verdict"));
    let verdict = |confirmed, reason| {
        Reply::tool("Verdict", json!({"confirmed": confirmed, "reason": reason}))
    };
    let reply = match (request.turn(), verifying) {
        (0, _) => Reply::tool("Read", json!({"file_path": "orders.py"})),
        (1, false) => findings_of(&task)
            .into_iter()
            .fold(Reply::empty(), |reply, claim| reply.and_tool("ReportFinding", claim)),
        (1, true) if task.contains("The offset reaches") => {
            verdict(false, "line 12 binds it as a parameter")
        }
        (1, true) => verdict(true, "The code does as the claim says."),
        _ => Reply::text("Done."),
    };
    // Slow enough to watch.
    reply.lasting(Duration::from_millis(300 + request.bytes() as u64 % 400))
}
