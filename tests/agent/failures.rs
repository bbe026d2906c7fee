use std::time::Duration;

use fleet_testkit::{API_KEY, Ending, Reply, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, assert_holds, finish, nanos, press_ctrl_c, replying, run};

fn at_once(status: u16, kind: &str) -> Reply {
    Reply::error(status, kind).header("retry-after-ms", "1")
}

#[test]
fn passing_failures_are_retried_for_free() {
    let model = replying([
        at_once(529, "overloaded_error"),
        at_once(500, "api_error"),
        Reply::text("Hello."),
    ]);
    let result = run(&mut Machine::new().agent(&model, &["--max-budget-usd=1"])).json(0);
    assert_eq!((model.calls().len(), nanos(&result["total_cost_usd"])), (3, model.bill()));
}

#[test]
fn lasting_failures_end_the_run_after_one_request() {
    for (reply, terminal_reason, cause) in [
        (at_once(401, "authentication_error"), "api_error", "check ANTHROPIC_API_KEY"),
        (at_once(403, "permission_error"), "api_error", "403"),
        (at_once(404, "not_found_error"), "api_error", "check the model's name"),
        (
            at_once(429, "rate_limit_error").error_code("enforced_spend_limit_reached"),
            "api_error",
            "429",
        ),
        (
            Reply::error(429, "rate_limit_error").header("retry-after", "86400"),
            "api_error",
            "asks to wait 86400 s",
        ),
        (
            Reply::error(400, "invalid_request_error").message("prompt is too long: 9 > 8"),
            "prompt_too_long",
            "9 > 8",
        ),
    ] {
        let model = replying([reply]);
        let result = run(&mut Machine::new().agent(&model, &[])).json(1);
        assert_eq!(
            [&result["subtype"], &result["terminal_reason"]],
            ["error_during_execution", terminal_reason]
        );
        assert_eq!((model.calls().len(), &result["total_cost_usd"]), (1, &json!(0.0)), "{cause}");
        assert_holds(&result["errors"][0], cause);
    }
}

#[test]
fn retries_are_ours_alone_and_have_a_limit() {
    let model = replying([at_once(500, "api_error")]);
    let result = run(Machine::new().agent(&model, &[]).env("FLEET_MAX_RETRIES", "2")).json(1);
    assert_eq!(model.calls().len(), 3);
    assert_holds(&result["errors"][0], "(attempts: 3)");
}

#[test]
fn one_retry_after_holds_back_every_agent() {
    let limited = std::sync::atomic::AtomicBool::new(false);
    let model =
        ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
            ("Go", 0) => ["Limited", "Other"].iter().fold(Reply::empty(), |reply, job| {
                reply.and_tool("Agent", json!({"description": job, "prompt": job}))
            }),
            ("Limited", _) if !limited.swap(true, std::sync::atomic::Ordering::Relaxed) => {
                Reply::error(429, "rate_limit_error").header("retry-after", "2")
            }
            ("Other", 0) => {
                Reply::tool("Glob", json!({"pattern": "*"})).lasting(Duration::from_secs(1))
            }
            _ => Reply::text("Done."),
        });
    run(&mut Machine::new().agent(&model, &[])).json(0);
    let calls = model.calls();
    let refused = calls.iter().find(|call| call.ending == Ending::Failed(429)).unwrap();
    // The first three requests were sent before the refusal could be known.
    assert_eq!(calls.len(), 6);
    assert!(
        calls[3..]
            .iter()
            .all(|call| call.arrived >= refused.arrived + Duration::from_millis(1_990))
    );
}

#[test]
fn a_stream_that_is_cut_stalls_or_fails_is_retried_and_counted_as_unconfirmed() {
    for broken in [
        Reply::text("Lost.").cut(),
        Reply::text("Lost.").stall(),
        Reply::text("Lost.").stream_error("overloaded_error"),
    ] {
        let model = replying([broken, Reply::text("Hello.")]);
        let result =
            run(Machine::new().agent(&model, &[]).env("FLEET_IDLE_TIMEOUT_SECS", "2")).json(0);
        let (total, unconfirmed) =
            (nanos(&result["total_cost_usd"]), nanos(&result["unconfirmed_cost_usd"]));
        assert_eq!(
            (&result["result"], total - unconfirmed),
            (&json!("Hello."), model.calls()[1].cost)
        );
        assert!(unconfirmed >= model.calls()[0].cost);
    }
}

#[test]
fn an_unreachable_server_costs_nothing() {
    let (model, machine) = (replying([Reply::empty()]), Machine::new());
    let mut command = machine.agent(&model, &[]);
    // A port that is bound and not listening refuses connections, and nothing else can take it meanwhile.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    command
        .env("ANTHROPIC_BASE_URL", format!("http://{}", socket.local_addr().unwrap()))
        .env("FLEET_MAX_RETRIES", "1");
    let result = run(&mut command).json(1);
    assert_eq!(result["total_cost_usd"], 0.0);
    assert_holds(&result["errors"][0], "Cannot reach the API");
}

#[test]
fn the_key_follows_no_redirect_and_reaches_no_output_or_journal() {
    let elsewhere = replying([Reply::text("Hello.")]);
    let moved = Reply::error(307, "api_error").message(&format!("Moved, {API_KEY}"));
    let model = replying([moved.header("location", format!("{}/v1/messages", elsewhere.url()))]);
    let machine = Machine::new();
    let ran = run(&mut machine.agent(&model, &[]));
    assert_holds(&ran.json(1)["errors"][0], "307");
    assert_eq!(elsewhere.calls().len(), 0);
    assert!(
        machine
            .journals()
            .iter()
            .chain([&ran.stdout, &ran.stderr])
            .all(|text| !text.contains(API_KEY))
    );
}

#[test]
fn ctrl_c_ends_every_agent_with_one_result_and_its_cost() {
    let model = ScriptedModel::start(|request| match request.prompt().as_str() {
        "Go" => Reply::tool("Agent", json!({"description": "Wait", "prompt": "Wait"})),
        _ => Reply::text("Never.").stall(),
    });
    let machine = Machine::new();
    let child = machine.agent(&model, &[]).spawn().unwrap();
    model.wait_until("the subagent calls", |calls| calls.len() == 2);
    press_ctrl_c(&child);
    let result = finish(child).json(1);
    assert_eq!(result["errors"], json!(["Interrupted"]));
    assert!(nanos(&result["total_cost_usd"]) >= model.bill());
}
