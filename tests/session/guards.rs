//! Deny rules and hooks hold wherever a call is made.

use fleet_sdk::{Error, HookEvent, HookMatcher, HookOutput, Options, Session, query};
use fleet_testkit::{Gate, Reply, ScriptedModel};

use crate::support::{Machine, finish, run, scripts::*};

const ATTEMPTS: [&str; 3] = ["touch by-rule", "touch by-hook", "touch free"];

/// Each prompt makes the root, a foreground subagent and a background one try the three commands.
fn trying(gate: &Gate) -> ScriptedModel {
    let gate = gate.clone();
    ScriptedModel::start(move |request| match request.last_text().lines().last() {
        Some("Go") => calling(
            [delegate("Try", false), delegate("Try", true)].into_iter().chain(ATTEMPTS.map(bash)),
        ),
        Some("Try") => calling(ATTEMPTS.map(bash)).held_by(&gate),
        _ => Reply::text("Done."),
    })
}

fn open_gate() -> Gate {
    let gate = Gate::default();
    gate.open();
    gate
}

fn guards() -> [String; 3] {
    [
        "--disallowedTools=Bash(touch by-rule)".into(),
        "--settings".into(),
        hook("PreToolUse", "Bash", "! grep -q by-hook || exit 2"),
    ]
}

#[track_caller]
fn assert_guarded(machine: &Machine, result: &serde_json::Value, agents: usize) {
    assert_eq!(
        ["by-rule", "by-hook"].map(|name| machine.path("work").join(name).exists()),
        [false, false]
    );
    let denials = result["permission_denials"].as_array().unwrap();
    assert_eq!(
        denials.iter().filter(|denial| denial["tool_input"]["command"] != "touch free").count(),
        2 * agents
    );
}

#[test]
fn in_subagents_in_every_mode_and_after_a_resume_that_does_not_repeat_them() {
    for mode in ["default", "acceptEdits", "dontAsk", "plan", "bypassPermissions"] {
        let (machine, model) = (Machine::new(), trying(&open_gate()));
        let rights = ["--allowedTools=Bash", "--sandbox=none", "--permission-mode", mode];
        assert_guarded(&machine, &run(machine.agent(&model, &rights).args(guards())).json(0), 3);
        assert_eq!(machine.path("work/free").exists(), mode != "plan");
        assert_guarded(&machine, &run(machine.agent(&model, &rights).arg("--continue")).json(0), 3);
        assert_guarded(
            &machine,
            &run(machine.agent(&model, &rights).args(["--continue", "--fork-session"])).json(0),
            3,
        );
    }
}

#[test]
fn in_subagents_that_were_started_without_them_and_are_resumed() {
    let (machine, gate) = (Machine::new(), Gate::default());
    let model = trying(&gate);
    let mut child = machine.agent(&model, &["--allowedTools=Bash"]).spawn().unwrap();
    model.wait_until("both subagents have called", |calls| calls.len() == 3);
    child.kill().unwrap();
    finish(child);
    gate.open();
    let mut resume = machine.fleet(&model);
    resume
        .args(["-p", "Carry on", "--continue", "--output-format=json", "--allowedTools=Bash"])
        .args(guards());
    assert_guarded(&machine, &run(&mut resume).json(0), 2);
}

#[tokio::test]
async fn a_session_that_a_callback_guarded_is_not_resumed_without_one() {
    let (machine, model) = (Machine::new(), stepping([]));
    let hooks = || {
        vec![HookMatcher::new(HookEvent::PreToolUse, "Bash", |_| async {
            HookOutput::block("No.")
        })]
    };
    messages("Go", Options { hooks: hooks(), ..machine.options(&model) }).await;
    let resume = || Options { session: Session::Continue, ..machine.options(&model) };
    assert!(
        matches!(query("Again", resume()).await, Err(Error::MissingGuard(guard)) if guard == "PreToolUse Bash")
    );
    assert_eq!(
        kinds(&messages("Again", Options { hooks: hooks(), ..resume() }).await),
        "init assistant success"
    );
}
