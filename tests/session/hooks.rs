//! Hooks, through the real loop.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use fleet_sdk::{HookEvent, HookMatcher, HookOutput, Options};
use fleet_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::support::{Machine, assert_holds, replying, run, scripts::*};

fn specific(event: &str, mut fields: Value) -> String {
    fields["hookEventName"] = json!(event);
    saying(&json!({"hookSpecificOutput": fields}))
}

#[test]
fn a_guard_blocks_in_either_form_and_whenever_it_fails() {
    for (command, cause) in [
        (saying(&json!({"decision": "block", "reason": "Old form."})), "Old form."),
        (
            specific(
                "PreToolUse",
                json!({"permissionDecision": "deny", "permissionDecisionReason": "New form."}),
            ),
            "New form.",
        ),
        (saying(&json!({"hookSpecificOutput": {"permissionDecision": "deny"}})), "hook"),
        (specific("PreToolUse", json!({"permissionDecision": "defer"})), "hook"),
        ("echo From stderr. >&2; exit 2".to_owned(), "From stderr."),
        ("exit 1".to_owned(), "hook"),
        ("no-such-program".to_owned(), "hook"),
        ("echo '{broken'".to_owned(), "hook"),
    ] {
        let machine = Machine::new();
        let result = machine
            .play(
                [bash("touch made")],
                &["--allowedTools=Bash", "--settings", &hook("PreToolUse", "Bash", &command)],
            )
            .remove(0);
        assert!(result.is_error && result.text.contains(cause), "{command}: {}", result.text);
        assert!(!machine.path("work/made").exists(), "{command}");
    }
}

#[tokio::test]
async fn a_callback_that_panics_or_is_too_slow_blocks() {
    let panics =
        HookMatcher::new(HookEvent::PreToolUse, "", |_| async { panic!("injected fault") });
    let slow = HookMatcher {
        timeout: Duration::from_millis(10),
        ..HookMatcher::new(HookEvent::PreToolUse, "", |_| std::future::pending())
    };
    for (guard, cause) in [(panics, "panicked"), (slow, "longer than 10 ms")] {
        let (machine, model) = (Machine::new(), stepping([bash("ls")]));
        messages("Go", Options { hooks: vec![guard], ..machine.options(&model) }).await;
        assert!(results(&model)[0].text.contains(cause), "{}", results(&model)[0].text);
    }
}

#[test]
fn matchers_are_exact_names_or_patterns() {
    for (matcher, expected) in
        [("*", "nnn"), ("Read", "nyy"), ("Read|Glob", "nny"), ("^G.*", "ynn"), ("Gre", "yyy")]
    {
        let steps =
            [read("a"), ("Glob", json!({"pattern": "*"})), ("Grep", json!({"pattern": "a"}))];
        assert_eq!(
            Machine::new().verdicts(steps, &["--settings", &hook("PreToolUse", matcher, "exit 2")]),
            expected,
            "{matcher}"
        );
    }
}

#[test]
fn a_rewritten_input_runs_unless_a_deny_rule_covers_it() {
    let rewrite = specific(
        "PreToolUse",
        json!({"updatedInput": {"command": "touch rewritten"}, "additionalContext": "Mind the gap."}),
    );
    let (machine, model, settings) =
        (Machine::new(), stepping([bash("touch asked")]), hook("PreToolUse", "", &rewrite));
    let arguments =
        ["--allowedTools=Bash", "--settings", &settings, "--disallowedTools=Bash(touch rewritten)"];
    assert_eq!(machine.verdicts([bash("touch asked")], &arguments), "n");
    run(&mut machine.agent(&model, &arguments[..3])).json(0);
    assert_eq!(
        ["asked", "rewritten"].map(|name| machine.path("work").join(name).exists()),
        [false, true]
    );
    assert_eq!(last_request(&model).last_text(), "Mind the gap.");
}

#[test]
fn a_permission_request_hook_can_approve() {
    let settings = hook(
        "PermissionRequest",
        "",
        &specific("PermissionRequest", json!({"decision": {"behavior": "allow"}})),
    );
    assert_eq!(Machine::new().verdicts([bash("touch made")], &["--settings", &settings]), "y");
}

#[test]
fn a_hook_after_a_call_can_replace_its_result_or_object() {
    let machine = Machine::new();
    machine.write("secret.txt", "canary");
    let reply = json!({"decision": "block", "reason": "Do not read that.", "systemMessage": "For the user.",
        "hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": "[redacted]"}});
    let model = stepping([read("secret.txt")]);
    let ran =
        run(&mut machine.agent(&model, &["--settings", &hook("PostToolUse", "", &saying(&reply))]));
    let sent = history(&last_request(&model));
    assert_eq!(
        ["canary", "[redacted]", "Do not read that.", "For the user."]
            .map(|text| sent.contains(text)),
        [false, true, true, false]
    );
    assert_eq!(ran.stderr, "fleet: For the user.\n");
    assert!(machine.journals().iter().all(|journal| !journal.contains("canary")));
}

#[test]
fn continue_false_stops_the_run() {
    for (event, has_run) in [("PreToolUse", false), ("PostToolUse", true)] {
        let (machine, model) = (Machine::new(), stepping([bash("touch made")]));
        let settings =
            hook(event, "", &saying(&json!({"continue": false, "stopReason": "Enough."})));
        let result =
            run(&mut machine.agent(&model, &["--allowedTools=Bash", "--settings", &settings]))
                .json(0);
        assert_eq!(
            [&result["terminal_reason"], &result["result"]],
            ["hook_stopped", "Stopped by a hook: Enough."]
        );
        assert_eq!((machine.path("work/made").exists(), model.calls().len()), (has_run, 1));
    }
}

#[test]
fn a_prompt_hook_blocks_or_adds_context() {
    let (machine, model) = (Machine::new(), replying([Reply::text("Hello.")]));
    let result = run(&mut machine.agent(
        &model,
        &["--settings", &hook("UserPromptSubmit", "", "echo No secrets. >&2; exit 2")],
    ))
    .json(0);
    assert_holds(&result["result"], "No secrets.");
    let broken = run(&mut machine
        .agent(&model, &["--settings", &hook("UserPromptSubmit", "", "no-such-program")]))
    .json(1);
    assert_eq!(
        (&result["num_turns"], &broken["is_error"], model.calls().len()),
        (&json!(0), &json!(true), 0)
    );
    run(&mut machine
        .agent(&model, &["--settings", &hook("UserPromptSubmit", "", "echo It is Tuesday.")]))
    .json(0);
    assert!(last_request(&model).prompt().contains("It is Tuesday."));
}

#[test]
fn a_stop_hook_sends_the_agent_back_at_most_eight_times() {
    let model = replying([Reply::text("Done.")]);
    let settings =
        hook("Stop", "", &saying(&json!({"decision": "block", "reason": "Run the tests."})));
    let ran = run(&mut Machine::new().agent(&model, &["--settings", &settings]));
    assert_eq!(
        (model.calls().len(), ran.stderr.contains("sent the agent back 8 times")),
        (9, true)
    );
    assert!(last_request(&model).last_text().contains("Run the tests."));
}

#[tokio::test]
async fn every_event_fires_in_order_with_its_fields() {
    use HookEvent::*;
    let model = ScriptedModel::start(|request| match (request.prompt().as_str(), request.turn()) {
        ("Go", 0) => calling([delegate("Help", false)]),
        ("Help", 0) => calling([read("missing")]),
        ("Help", 1) => calling([bash("touch made")]),
        _ => Reply::text("Done."),
    });
    let (machine, heard) = (Machine::new(), Arc::new(Mutex::new(Vec::new())));
    let events = [
        PreToolUse,
        PostToolUse,
        PostToolUseFailure,
        PermissionRequest,
        UserPromptSubmit,
        Stop,
        SubagentStart,
        SubagentStop,
        SessionStart,
        SessionEnd,
    ];
    let hooks = events.map(|event| {
        let heard = heard.clone();
        HookMatcher::new(event, "", move |input| {
            heard.lock().unwrap().push(input);
            async { HookOutput::default() }
        })
    });
    let all = messages("Go", Options { hooks: hooks.into(), ..machine.options(&model) }).await;

    let heard = heard.lock().unwrap();
    let summary: Vec<_> = (heard.iter())
        .map(|input| {
            format!(
                "{}{} {}",
                if input.agent_id.is_some() { "> " } else { "" },
                input.hook_event_name,
                input.tool_name.as_deref().unwrap_or("-")
            )
        })
        .collect();
    let expected = "SessionStart -, UserPromptSubmit -, PreToolUse Agent, > SubagentStart -, > PreToolUse Read, > PostToolUseFailure Read, \
        > PreToolUse Bash, > PermissionRequest Bash, > SubagentStop -, PostToolUse Agent, Stop -, SessionEnd -";
    assert_eq!(summary.join(", "), expected);
    assert!(heard.iter().all(
        |input| all[0]["session_id"] == input.session_id && input.other["cwd"] == all[0]["cwd"]
    ));
    assert_eq!(
        [&heard[0].other["source"], &heard[1].other["prompt"], &heard[3].other["agent_type"]],
        ["startup", "Go", "general-purpose"]
    );
    assert_eq!(
        [
            &heard[9].other["tool_response"]["content"][0]["text"],
            &heard[10].other["last_assistant_message"]
        ],
        ["Done.", "Done."]
    );
    assert!(
        std::path::Path::new(heard[8].other["agent_transcript_path"].as_str().unwrap()).exists()
    );
}

#[test]
fn a_command_hook_gets_its_input_and_folder_but_no_key() {
    let machine = Machine::new();
    let settings = hook(
        "PreToolUse",
        "",
        r#"cat > "$CLAUDE_PROJECT_DIR/input.json"; echo "key=$ANTHROPIC_API_KEY" > key"#,
    );
    machine.play([bash("echo '$(touch injected)'")], &["--settings", &settings]);
    let input: Value = machine.read("input.json").parse().unwrap();
    assert_eq!(
        [&input["tool_input"]["command"], &input["permission_mode"]],
        ["echo '$(touch injected)'", "default"]
    );
    assert_eq!(
        (machine.read("key").as_str(), machine.path("work/injected").exists()),
        ("key=\n", false)
    );
}

#[test]
fn an_answer_that_a_stop_hook_rejected_is_not_the_result() {
    let model =
        replying([Reply::tool("StructuredOutput", json!({"n": 1})), Reply::text("It is 2.")]);
    let settings = hook("Stop", "", "test -e asked || { touch asked; exit 2; }");
    let result = run(&mut Machine::new()
        .agent(&model, &["--settings", &settings, r#"--json-schema={"type":"object"}"#]))
    .json(1);
    assert_eq!(result["subtype"], "error_max_structured_output_retries");
}

#[test]
fn a_stop_in_a_subagent_stops_the_whole_run() {
    let model = ScriptedModel::start(|request| match request.prompt().as_str() {
        "Go" => calling([delegate("Help", false), bash("touch made")]),
        _ => calling([read("a")]),
    });
    let (machine, settings) =
        (Machine::new(), hook("PreToolUse", "Read", &saying(&json!({"continue": false}))));
    let result =
        run(&mut machine.agent(&model, &["--allowedTools=Bash", "--settings", &settings])).json(0);
    assert_eq!(
        (result["terminal_reason"].as_str(), machine.path("work/made").exists()),
        (Some("hook_stopped"), false)
    );
}

#[test]
fn a_guard_sees_a_files_path_absolute_and_plain() {
    let machine = Machine::new();
    let settings =
        hook("PreToolUse", "", r#"! grep -q "$CLAUDE_PROJECT_DIR/secrets/key" || exit 2"#);
    let steps =
        [read("secrets/key"), read("./src/../secrets//key"), write("secrets/./key"), read("other")];
    assert_eq!(machine.verdicts(steps, &["--settings", &settings, "--allowedTools=Write"]), "nnny");
}
