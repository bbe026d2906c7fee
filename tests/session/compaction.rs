use fleet_sdk::{Options, Session, SettingSource};
use fleet_testkit::{Reply, Request, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, SONNET, nanos, run, scripts::*};

fn asks_for_summary(request: &Request) -> bool {
    request.last_text().contains("about to be replaced by a summary")
}

/// Reads a large file `reads` times in all, whatever has become of the history.
fn reading(reads: usize) -> ScriptedModel {
    let done = std::sync::atomic::AtomicUsize::new(0);
    ScriptedModel::start(move |request| match asks_for_summary(request) {
        true => Reply::text("I read the large file.").thinking("Brief."),
        false if done.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < reads => {
            calling([read("large.txt")]).thinking("More.")
        }
        false => Reply::text("Done."),
    })
}

fn with_large_file() -> Machine {
    let machine = Machine::new();
    machine.write("large.txt", format!("{}\n", "word ".repeat(200)).repeat(75));
    machine
}

#[test]
fn near_the_window_the_history_is_summarised_under_the_projects_instructions() {
    let (machine, model) = (with_large_file(), reading(11));
    machine.write("CLAUDE.md", "# Summary instructions\nKeep every ticket number.");
    let settings = hook("PreCompact", "auto", "cat > heard.json");
    let arguments = [
        "--model=claude-haiku-4-5",
        "--setting-sources=project",
        "--output-format=stream-json",
        "--settings",
        &settings,
    ];
    let lines = run(&mut machine.agent(&model, &arguments)).json_lines();

    assert!(
        kinds(&lines).contains("user status status compact_boundary user assistant"),
        "{}",
        kinds(&lines)
    );
    assert_eq!(
        (nanos(&lines.last().unwrap()["total_cost_usd"]), model.rejections().len()),
        (model.bill(), 0)
    );
    let calls = model.calls();
    let at = calls.iter().position(|call| asks_for_summary(&call.request)).unwrap();
    assert!(
        calls[at].usage.cache_read > 140_000
            && calls[at].request.prompt().contains("Keep every ticket number.")
    );
    let after = calls[at + 1].request.prompt();
    assert!(
        calls[at + 1].request.turn() == 0
            && after.contains("Keep every ticket number.")
            && after.contains("I read the large file.")
            && after.ends_with("\nGo")
    );
    assert!(machine.read("heard.json").contains(r#""trigger":"auto""#));
}

#[tokio::test]
async fn a_prompt_that_is_too_long_is_summarised_from_a_shortened_transcript() {
    let (machine, model) = (with_large_file(), reading(12));
    let options = Options {
        model: Some("claude-haiku-4-5".into()),
        compact_at: Some(u64::MAX),
        ..machine.options(&model)
    };
    assert!(kinds(&messages("Go", options).await).ends_with("success"));
    assert!(
        model.calls().iter().any(|call| asks_for_summary(&call.request)
            && call.request.prompt().contains("<transcript>"))
    );
}

#[tokio::test]
async fn attempts_are_bounded_and_the_history_survives_them() {
    let model = ScriptedModel::start(|request| match (request.turn(), asks_for_summary(request)) {
        (0, false) => calling([read("large.txt")]),
        _ => Reply::error(400, "invalid_request_error").message("prompt is too long"),
    });
    let machine = with_large_file();
    assert_eq!(
        messages("Go", machine.options(&model)).await.pop().unwrap()["terminal_reason"],
        "prompt_too_long"
    );
    let sizes: Vec<_> = model.calls()[1..].iter().map(|call| call.request.bytes()).collect();
    assert!(
        sizes.len() == 4 && sizes.is_sorted_by(|larger, smaller| larger > smaller),
        "{sizes:?}"
    );

    let healthy = reading(0);
    messages("Again", Options { session: Session::Continue, ..machine.options(&healthy) }).await;
    assert_eq!(results(&healthy).len(), 1);
}

#[tokio::test]
async fn slash_compact_summarises_and_nothing_more() {
    let (machine, model) = (with_large_file(), reading(1));
    let options = || Options {
        session: Session::Continue,
        setting_sources: Some(vec![SettingSource::Project]),
        ..machine.options(&model)
    };
    assert_eq!(kinds(&messages("/compact", options()).await), "init success");
    messages("Go", options()).await;
    let all = messages("/compact keep the file's name", options()).await;
    assert_eq!(kinds(&all), "init status status compact_boundary user success");
    assert_eq!(
        (&all[3]["compact_metadata"]["trigger"], &all[5]["num_turns"]),
        (&json!("manual"), &json!(0))
    );
    assert!(last_request(&model).last_text().ends_with("keep the file's name"));

    messages("Next", options()).await;
    let next = last_request(&model);
    assert!(
        next.turn() == 0
            && next.prompt().contains("I read the large file.")
            && next.prompt().ends_with("Next")
    );
}

#[tokio::test]
async fn a_summary_is_held_for_like_any_call() {
    let (machine, model) = (with_large_file(), reading(1));
    messages("Go", Options { model: Some(SONNET.into()), ..machine.options(&model) }).await;
    let poor = Options {
        session: Session::Continue,
        max_budget_usd: Some("0.1".parse().unwrap()),
        ..machine.options(&model)
    };
    assert_eq!(
        (messages("/compact", poor).await.pop().unwrap()["subtype"].as_str(), model.calls().len()),
        (Some("error_max_budget_usd"), 2)
    );
}

#[tokio::test]
async fn a_prompt_that_the_api_refuses_does_not_spoil_the_session() {
    for complaint in ["prompt is too long", "could not process image"] {
        let model =
            ScriptedModel::start(move |request| match history(request).contains("Poison") {
                true => Reply::error(400, "invalid_request_error").message(complaint),
                false => Reply::text("Fine.").thinking("Easy."),
            });
        let machine = Machine::new();
        for (prompt, is_error) in
            [("Poison", true), ("Hello", false), ("Poison", true), ("Again", false)]
        {
            let result =
                messages(prompt, Options { session: Session::Continue, ..machine.options(&model) })
                    .await
                    .pop()
                    .unwrap();
            assert_eq!(result["is_error"], is_error, "{complaint}: {prompt}");
        }
    }
}

#[tokio::test]
async fn slash_compact_mends_a_history_that_the_api_refuses() {
    let model = ScriptedModel::start(|request| match history(request).contains("tool_result") {
        true => Reply::error(400, "invalid_request_error"),
        false if request.prompt() == "Go" => calling([read("a")]),
        false => Reply::text("Fine."),
    });
    let machine = Machine::new();
    for (prompt, is_error) in [("Go", true), ("Again", true), ("/compact", false), ("Again", false)]
    {
        let result =
            messages(prompt, Options { session: Session::Continue, ..machine.options(&model) })
                .await
                .pop()
                .unwrap();
        assert_eq!(result["is_error"], is_error, "{prompt}");
    }
}
