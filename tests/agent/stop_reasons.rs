use fleet_testkit::{Call, Reply};
use serde_json::{Value, json};

use crate::support::{Machine, assert_holds, nanos, replying, run};

fn play(replies: impl IntoIterator<Item = Reply>, code: i32) -> (Value, Vec<Call>) {
    let model = replying(replies);
    let result = run(&mut Machine::new().agent(&model, &[])).json(code);
    assert_eq!(model.rejections(), [""; 0]);
    assert_eq!(nanos(&result["total_cost_usd"]), model.bill());
    (result, model.calls())
}

fn look() -> Reply {
    Reply::tool("Glob", json!({"pattern": "*"}))
}

#[test]
fn a_stop_sequence_is_an_answer() {
    assert_eq!(play([Reply::text("Hello.").stop_reason("stop_sequence")], 0).0["result"], "Hello.");
}

#[test]
fn thinking_goes_back_untouched_and_each_turn_reads_the_last_from_the_cache() {
    let redacted = json!({"type": "redacted_thinking", "data": "opaque"});
    let many = (0..15)
        .fold(look().thinking(""), |reply, _| reply.and_tool("Glob", json!({"pattern": "*"})));
    let (_, calls) = play(
        [
            look().thinking("Où est-ce ?\n"),
            many,
            Reply::empty().and_block(redacted.clone()).and_tool("Glob", json!({"pattern": "*"})),
            Reply::text("Done."),
        ],
        0,
    );
    let history = &calls[3].request.body()["messages"];
    assert_eq!(
        (&history[1]["content"][0]["thinking"], &history[5]["content"][0]),
        (&json!("Où est-ce ?\n"), &redacted)
    );
    for pair in calls.windows(2) {
        assert_eq!(pair[1].usage.cache_read, pair[0].usage.cache_read + pair[0].usage.cache_write);
        assert_eq!(pair[1].usage.input, 0);
    }
}

#[test]
fn text_cut_at_the_full_limit_is_continued_and_joined() {
    let (result, calls) =
        play([Reply::text("One, ").stop_reason("max_tokens"), Reply::text("two.")], 0);
    assert_eq!(result["result"], "One, two.");
    assert!(calls[1].request.last_text().contains("cut off"));
    assert_eq!(play([Reply::text("On and on").stop_reason("max_tokens")], 1).1.len(), 4);
}

#[test]
fn a_cut_tool_call_does_not_run_but_those_before_it_do() {
    let cut = look().and_tool("Grep", json!({"pattern": "x".repeat(200_000)}));
    let (_, calls) = play([cut, Reply::text("Done.")], 0);
    let results = calls[1].request.tool_results();
    assert_eq!(results.iter().map(|result| result.is_error).collect::<Vec<_>>(), [false, true]);
    assert!(results[1].text.contains("did not run"));
}

#[test]
fn thinking_that_fills_the_limit_does_not_spoil_the_history() {
    let (result, _) = play(
        [Reply::text("Never reached.").thinking("hm ".repeat(50_000)), Reply::text("Done.")],
        0,
    );
    assert_eq!(result["result"], "Done.");
}

#[test]
fn a_paused_reply_goes_back_unchanged_a_limited_number_of_times() {
    for reason in ["pause_turn", "compaction"] {
        let (result, calls) =
            play([Reply::text("Searching. ").stop_reason(reason), Reply::text("Found.")], 0);
        assert_eq!(result["result"], "Searching. Found.");
        assert_eq!(
            calls[1].request.body()["messages"][1],
            json!({"role": "assistant", "content": [{"type": "text", "text": "Searching. "}]})
        );
    }
    assert_eq!(play([Reply::text("Searching.").stop_reason("pause_turn")], 1).1.len(), 11);
}

#[test]
fn a_void_reply_is_dropped_with_its_tool_calls() {
    for reason in ["schema_enforcement_failed", "server_timeout"] {
        let (result, calls) = play([look().stop_reason(reason), Reply::text("Done.")], 0);
        assert_eq!((&result["num_turns"], calls[1].request.turn()), (&json!(1), 0));
        assert_eq!(play([look().stop_reason(reason)], 1).1.len(), 3);
    }
}

#[test]
fn a_refusal_a_full_window_and_an_unknown_reason_are_errors() {
    for (reply, cause) in [
        (
            Reply::empty()
                .stop_reason("refusal")
                .stop_details(json!({"type": "refusal", "category": "cyber"})),
            "declined to answer (cyber)",
        ),
        (look().stop_reason("model_context_window_exceeded"), "context window"),
        (look().stop_reason("brand_new"), "does not know: brand_new"),
    ] {
        let (result, calls) = play([reply], 1);
        assert_eq!((&result["subtype"], calls.len()), (&json!("error_during_execution"), 1));
        assert_holds(&result["errors"][0], cause);
    }
}

#[test]
fn an_empty_reply_is_asked_for_once_more() {
    let (result, calls) = play([Reply::empty()], 0);
    assert_eq!((&result["result"], calls.len()), (&json!(""), 2));
}

#[test]
fn tool_calls_are_answered_even_if_a_gateway_says_end_turn() {
    assert_eq!(
        play([look().stop_reason("end_turn"), Reply::text("Done.")], 0).1[1]
            .request
            .tool_results()
            .len(),
        1
    );
}

#[test]
fn a_message_that_would_end_in_thinking_is_not_sent_back() {
    let (_, calls) =
        play([Reply::empty().thinking("Hm.").stop_reason("max_tokens"), Reply::text("Done.")], 0);
    assert_eq!(calls[1].request.turn(), 0);
}
