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

#[test]
fn a_harmless_hook_does_not_take_a_stored_guards_place() {
    let machine = Machine::new();
    machine.write("../home/.claude/settings.json", hook("PreToolUse", "Bash", "true"));
    let guarded =
        ["--allowedTools=Bash", "--continue", "--settings", &hook("PreToolUse", "Bash", "exit 2")];
    assert_eq!(machine.verdicts([], &guarded), "");
    assert_eq!(machine.verdicts([bash("ls"), bash("touch made")], &guarded[..2]), "n");
}

#[test]
fn guards_that_belong_to_a_folder_are_not_carried_to_another() {
    let (machine, model, settings) =
        (Machine::new(), stepping([]), hook("UserPromptSubmit", "", "true"));
    for (guard, code) in [
        (&["--settings", &settings][..], 1),
        (&["--disallowedTools=Read(./secrets/**)"], 1),
        (&[], 0),
    ] {
        let first = run(&mut machine.agent(&model, guard)).json(0);
        let ran = run(machine
            .agent(&model, &["--resume", first["session_id"].as_str().unwrap()])
            .current_dir(machine.path("tmp")));
        assert_eq!(
            (ran.code, ran.stderr.contains("resume it in that folder")),
            (Some(code), code == 1)
        );
    }
}

#[test]
fn a_misspelt_guard_is_an_error_and_other_doubts_are_told() {
    let (machine, model) = (Machine::new(), stepping([]));
    for guard in [
        &["--disallowedTools=bash"][..],
        &["--settings", &hook("PreToolUse", "Write|bash", "exit 2")],
    ] {
        run(&mut machine.agent(&model, guard)).assert_refused(1, "the tool is `Bash`");
    }
    assert!(
        run(&mut machine.agent(&model, &["--tools=Reed"])).stderr.contains("no tool named Reed")
    );
    assert!(
        run(&mut machine.agent(&model, &["--model=local"])).stderr.contains("reported as free")
    );
}
