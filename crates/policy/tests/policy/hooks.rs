//! Hook matchers and replies.

use fleet_policy::{HookVerdict, check_matcher, matching};
use fleet_protocol::{
    Behavior, Hook, HookAction,
    HookEvent::{self, *},
};
use serde_json::{Value, json};

fn specific(event: HookEvent, mut fields: Value) -> Value {
    fields["hookEventName"] = json!(event);
    json!({"hookSpecificOutput": fields})
}

fn nothing() -> HookVerdict {
    HookVerdict::default()
}

fn deciding(behavior: Behavior) -> HookVerdict {
    HookVerdict { permission: Some(behavior), ..nothing() }
}

fn blocking(reason: &str) -> HookVerdict {
    HookVerdict { block: Some(reason.into()), ..nothing() }
}

fn denying(reason: &str) -> HookVerdict {
    HookVerdict { permission: Some(Behavior::Deny), ..blocking(reason) }
}

#[test]
fn matchers_are_names_or_unanchored_regular_expressions() {
    for (event, matcher, subject, runs) in [
        (PreToolUse, "", "Bash", true),
        (PreToolUse, "*", "Bash", true),
        (PreToolUse, "Edit|Write", "Write", true),
        (PreToolUse, "Edit | Write", "Write", true),
        (PreToolUse, "Edit", "NotebookEdit", false),
        (PreToolUse, "bash", "Bash", false),
        (PreToolUse, "Edit$", "NotebookEdit", true),
        (PreToolUse, r"mcp__\w+__.*", "mcp__db__query", true),
        (PreToolUse, "^Edit", "NotebookEdit", false),
        (PreToolUse, "Task", "Agent", true),
        (PreToolUse, "^Agent$", "Task", true),
        (PreToolUse, "(", "Bash", true),
        (SubagentStop, "code-review", "code-reviewer", false),
        (Stop, "Bash", "", true),
        (UserPromptSubmit, "Bash", "", true),
    ] {
        let action = HookAction::Callback("a".into());
        let hooks = [Hook {
            event,
            matcher: matcher.into(),
            action,
            timeout_ms: 1,
            blocks_on_failure: false,
            is_projects: false,
        }];
        assert_eq!(
            matching(&hooks, event, subject).count(),
            usize::from(runs),
            "{matcher} {subject}"
        );
        assert_eq!(matching(&hooks, SessionEnd, subject).count(), 0);
        assert_eq!(check_matcher(matcher).is_ok(), matcher != "(");
    }
    let message = check_matcher("(").unwrap_err().to_string();
    assert_eq!(message, "the hook matcher `(` cannot be used: unclosed group");
}

#[test]
fn the_table_of_replies() {
    let deny = json!({"permissionDecision": "deny", "permissionDecisionReason": "no"});
    let allow = json!({"permissionDecision": "allow"});
    let block = json!({"decision": "block", "reason": "no"});
    let answer = |decision| specific(PermissionRequest, json!({"decision": decision}));
    for (event, reply, verdict) in [
        (PreToolUse, json!({}), nothing()),
        (PreToolUse, Value::Null, nothing()),
        (PreToolUse, block.clone(), denying("no")),
        (PreToolUse, json!({"decision": "block"}), denying("A PreToolUse hook blocked this.")),
        (PreToolUse, specific(PreToolUse, deny.clone()), denying("no")),
        (PreToolUse, json!({"decision": "approve", "hookSpecificOutput": deny}), denying("no")),
        (PreToolUse, deny.clone(), denying("no")),
        (PreToolUse, json!({"decision": "approve"}), deciding(Behavior::Allow)),
        (PreToolUse, specific(PreToolUse, allow.clone()), deciding(Behavior::Allow)),
        (PreToolUse, specific(PostToolUse, allow.clone()), nothing()),
        (PreToolUse, json!({"hookSpecificOutput": allow}), nothing()),
        (
            PreToolUse,
            specific(PreToolUse, json!({"permissionDecision": "ask"})),
            deciding(Behavior::Ask),
        ),
        (
            PreToolUse,
            specific(PreToolUse, json!({"updatedInput": {"a": 1}, "additionalContext": "c"})),
            HookVerdict {
                updated_input: Some(json!({"a": 1})),
                context: vec!["c".into()],
                ..nothing()
            },
        ),
        (
            PreToolUse,
            json!({"continue": false, "stopReason": "s"}),
            HookVerdict { stop: Some("s".into()), ..nothing() },
        ),
        (PostToolUse, block.clone(), blocking("no")),
        (
            PostToolUse,
            specific(PostToolUse, json!({"updatedToolOutput": "o"})),
            HookVerdict { updated_output: Some(json!("o")), ..nothing() },
        ),
        (UserPromptSubmit, block.clone(), blocking("no")),
        (Stop, block, blocking("no")),
        (Stop, json!({"decision": "approve"}), nothing()),
        (
            Stop,
            json!({"systemMessage": "m"}),
            HookVerdict { system_messages: vec!["m".into()], ..nothing() },
        ),
        (
            PermissionRequest,
            answer(json!({"behavior": "allow", "updatedInput": {}})),
            HookVerdict { updated_input: Some(json!({})), ..deciding(Behavior::Allow) },
        ),
        (
            PermissionRequest,
            answer(json!({"behavior": "deny", "message": "no", "interrupt": true})),
            HookVerdict { stop: Some("no".into()), ..denying("no") },
        ),
    ] {
        assert_eq!(HookVerdict::from_json(event, &reply), verdict, "{event} {reply}");
    }
}

#[test]
fn a_guard_that_fails_or_talks_nonsense_blocks() {
    let reply = |reply| HookVerdict::from_json(PreToolUse, &reply);
    let command = |code, stdout| HookVerdict::from_command(PreToolUse, code, stdout, "oops\n");
    for (verdict, cause) in [
        (reply(json!({"decision": "maybe"})), "maybe"),
        (reply(json!(false)), "not a JSON object"),
        (reply(json!({"hookSpecificOutput": "deny"})), "hookSpecificOutput"),
        (reply(specific(PreToolUse, json!({"permissionDecision": "defer"}))), "defer"),
        (
            reply(specific(
                PreToolUse,
                json!({"permissionDecision": "allow", "updatedInput": "ls"}),
            )),
            "updatedInput",
        ),
        (
            HookVerdict::from_json(
                PermissionRequest,
                &specific(PermissionRequest, json!({"decision": "allow"})),
            ),
            "allow",
        ),
        (command(Some(0), "{\"decision\": "), "JSON is broken"),
        (command(Some(1), "{\"decision\": \"approve\"}"), "exited with 1: oops"),
        (
            command(Some(0), "hi\n{\"decision\": \"block\", \"reason\": \"\"a\"\"}"),
            "JSON is broken",
        ),
        (command(Some(0), "{\"decision\": \"approve\"}\ndone"), "JSON is broken"),
        (command(Some(127), ""), "127"),
        (command(None, ""), "signal"),
        (HookVerdict::from_failure(PreToolUse, "timed out"), "timed out"),
    ] {
        assert_eq!(verdict.permission, Some(Behavior::Deny), "{cause}");
        assert!(verdict.failed, "{cause}");
        assert!(verdict.block.unwrap().contains(cause), "{cause}");
    }
    assert_eq!(
        HookVerdict::from_failure(UserPromptSubmit, "x"),
        HookVerdict { failed: true, ..blocking("A UserPromptSubmit hook failed: x") }
    );
    let told = HookVerdict {
        system_messages: vec!["A Stop hook failed: x".into()],
        failed: true,
        ..nothing()
    };
    assert_eq!(HookVerdict::from_failure(Stop, "x"), told);
}

#[test]
fn a_command_answers_with_its_exit_code_and_output() {
    for (event, code, stdout, verdict) in [
        (PreToolUse, 0, "\u{feff} {\"decision\": \"approve\"}\r\n", deciding(Behavior::Allow)),
        (PreToolUse, 0, "chatter", nothing()),
        (PreToolUse, 2, "{\"decision\": \"approve\"}", denying("no")),
        (Stop, 2, "", blocking("no")),
        (SessionStart, 2, "", HookVerdict { system_messages: vec!["no".into()], ..nothing() }),
        (SessionStart, 0, "facts\n", HookVerdict { context: vec!["facts".into()], ..nothing() }),
        (UserPromptSubmit, 0, "\n", nothing()),
    ] {
        assert_eq!(HookVerdict::from_command(event, Some(code), stdout, "no\r\n"), verdict);
    }
}

#[test]
fn merging_keeps_the_strictest_decision_and_the_last_rewrite() {
    let says = |n: u8| HookVerdict {
        updated_input: Some(json!({"n": n})),
        context: vec![n.to_string()],
        ..nothing()
    };
    let mut verdict = deciding(Behavior::Ask);
    verdict.merge(deciding(Behavior::Allow));
    assert_eq!(verdict, deciding(Behavior::Ask));
    for later in [says(1), denying("a"), says(2), denying("b"), deciding(Behavior::Allow)] {
        verdict.merge(later);
    }
    let (updated_input, context) = (Some(json!({"n": 2})), vec!["1".into(), "2".into()]);
    assert_eq!(verdict, HookVerdict { updated_input, context, ..denying("a\nb") });
}

#[test]
fn amid_other_output_a_reply_can_refuse_but_not_allow_or_rewrite() {
    let read = |event, stdout: &str| HookVerdict::from_command(event, Some(0), stdout, "");
    let block = json!({"decision": "block", "reason": "no"});
    for stdout in [
        format!("checking\n{block}"),
        format!("checking {{a}} é\r\n{block:#}\r\ndone"),
        format!("{block}\ndone"),
        format!("{{\"log\": 1}}\nsaid: {block}{{\"decision\": \"approve\"}}"),
    ] {
        for event in [PreToolUse, PermissionRequest] {
            assert_eq!(read(event, &stdout), denying("no"), "{stdout}");
        }
        for event in [UserPromptSubmit, Stop] {
            assert_eq!(read(event, &stdout), blocking("no"), "{stdout}");
        }
    }
    for (word, verdict) in [("allow", nothing()), ("ask", deciding(Behavior::Ask))] {
        let reply = specific(PreToolUse, json!({"permissionDecision": word, "updatedInput": {}}));
        assert_eq!(read(PreToolUse, &format!("checking\n{reply}")), verdict);
    }
    let echoed = format!("got {}", json!({"tool_input": block}));
    assert_eq!(read(UserPromptSubmit, &echoed), HookVerdict { context: vec![echoed], ..nothing() });
}

#[test]
fn broken_json_is_not_read_again_at_each_level() {
    let read = |stdout: String| HookVerdict::from_command(PreToolUse, Some(0), &stdout, "");
    for item in ["1,", "1,\n"] {
        let verdict = read(format!("log {}[{}", r#"{"a":"#.repeat(100), item.repeat(300_000)));
        assert!(verdict.block.unwrap().contains("too much broken JSON"));
    }
    assert_eq!(read("fn a() {\n    b();\n}\n".repeat(50_000)), nothing());
}

#[test]
fn a_hook_that_fails_closed_blocks_and_withholds_only_when_it_fails() {
    let closed = |event| HookVerdict::from_failure(event, "x").failing_closed(event);
    let after = closed(HookEvent::PostToolUse);
    assert_eq!(after.block.as_deref(), Some("A PostToolUse hook failed: x"));
    assert_eq!(after.updated_output, Some("The result was withheld.".into()));
    assert_eq!((closed(Stop).block.is_some(), closed(Stop).updated_output), (true, None));
    assert_eq!(closed(HookEvent::SessionStart).block, None);
    assert_eq!(HookVerdict::default().failing_closed(Stop), HookVerdict::default());
}

#[test]
fn a_mebibyte_of_refusals_is_read_in_one_pass() {
    let output = r#"{"decision":1}{"decision":2}"#.repeat(37_000);
    let verdict = HookVerdict::from_command(PreToolUse, Some(0), &output, "");
    assert_eq!(verdict.block.map(|reasons| reasons.lines().count()), Some(74_000));
}

#[test]
fn only_a_very_long_reason_is_cut() {
    let reason = |text: &str| HookVerdict::from_command(Stop, Some(2), "", text).shortened().block;
    assert_eq!(reason("Fix it.").as_deref(), Some("Fix it."));
    assert_eq!(reason(&"é".repeat(20_000)), Some("é".repeat(15_000) + "… [10000 more bytes]"));
}
