//! Permission rules, shell commands and hooks' replies. No command is ever run.

use std::path::Path;

use fleet_policy::{
    Call, Decision, HookVerdict, Places, Policy, Wildcard, check_matcher, check_rule,
    is_read_only_command, parse_rules, rule_from_above,
};
use fleet_protocol::{Behavior, HookEvent, Permissions, ToolSpec};
use serde_json::{Value, json};

use super::{text, two};
use crate::Target;

pub(super) const RULES: Target = Target {
    name: "rules",
    run: rules,
    seeds: &[
        b"Read(./src/**/*.{rs,md}), Edit(//etc/[a-c]?) Grep(~/.ssh)\nsrc/a/b.rs",
        b"Bash(git log:*) Bash(echo \\(a\\) * && ls)\ngit log -1",
        b"WebFetch(domain:*.example.test) Agent(Explore) Skill(a:*) mcp__a\nhttp://a.example.test",
        b"Read(.env*)\ncat .e{n,m}v*",
    ],
};

pub(super) const WILDCARD: Target =
    Target { name: "wildcard", run: wildcard, seeds: &[b"a*b*a\nabba", b"\\*\\(\\a*\n*(\\ab"] };

pub(super) const BASH: Target = Target {
    name: "bash",
    run: bash,
    seeds: &[
        b"cd src && git log -1 | grep -e 'a b' >out 2>&1; ls \"$HOME\"/*.{a,b} # c",
        b"A=1 timeout 5 env -i xargs -n1 sh -c 'echo `id` $(pwd)' <(sort -o a b) &",
        b"for a in b c; do if [[ -f $a ]]; then sed -n 1p ${a%x}; fi; done",
        b"cat <<'E' | tee a\n$b\nE\ncase $'a\\n' in a) (find . -exec wc {} \\;) ;; esac",
        b"f() { echo $((1 + 2)); }; while ! [ a ]; do eval \"mv a\\\n b\"; done",
    ],
};

pub(super) const HOOK_VERDICT: Target = Target {
    name: "hook_verdict",
    run: hook_verdict,
    seeds: &[
        br#"{"decision":"block","reason":"no","continue":false,"stopReason":"a"}"#,
        br#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","updatedInput":{}}}"#,
        br#"{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"deny","interrupt":true}}}"#,
        br#"log {"a":{"b":[1]}} {"decision":"approve"} {"permissionDecision":"ask"} {"reason":"#,
    ],
};

fn compile(allow: &[String], deny: &[String]) -> Policy {
    let permissions = Permissions { allow: allow.into(), deny: deny.into(), ..Default::default() };
    let places = Places { root: "/project".into(), home: Some("/home/me".into()) };
    Policy::compile(&permissions, places).unwrap()
}

fn judge(policy: &Policy, tool: &str, key: &str, value: &str) -> Decision {
    policy.judge(&Call {
        tool: &ToolSpec {
            name: tool.into(),
            description: String::new(),
            input_schema: Value::Null,
            read_only: tool == "Read",
        },
        input: &json!({key: value}),
        shell_cwd: Path::new("/project"),
        resolve: &Path::to_owned,
        hook_says: None,
    })
}

fn is_allowed(decision: &Decision) -> bool {
    matches!(decision, Decision::Allow { .. })
}

/// A rule that is both allowed and denied allows nothing.
fn rules(input: &[u8]) {
    let input = text(input);
    let (list, subject) = two(&input);
    let _ = check_matcher(subject);
    let Ok(rules) = parse_rules(list) else { return };
    assert_eq!(parse_rules(&rules.join(",")).as_ref(), Ok(&rules));
    for moved in rules.iter().flat_map(|rule| rule_from_above(rule, Path::new("src/a"))) {
        let _ = check_rule(&moved);
    }
    let (without, with) = (compile(&[], &[]), compile(&rules, &rules));
    for (tool, key) in [
        ("Read", "file_path"),
        ("Edit", "file_path"),
        ("Bash", "command"),
        ("WebFetch", "url"),
        ("Agent", "subagent_type"),
        ("mcp__a__b", "a"),
    ] {
        let decision = judge(&with, tool, key, subject);
        let is_free = is_allowed(&judge(&without, tool, key, subject));
        assert!(is_free || !is_allowed(&decision), "{tool}: {decision:?}");
    }
}

/// It agrees with a regular expression.
fn wildcard(input: &[u8]) {
    let input = text(input);
    let (pattern, subject) = two(&input);
    let matches = Wildcard::new(pattern).matches(subject);
    if !pattern.contains('\\') && pattern.len() < 100 {
        let pieces: Vec<_> = pattern.split('*').map(regex::escape).collect();
        let regex = regex::Regex::new(&format!("(?s)^{}$", pieces.join(".*"))).unwrap();
        assert_eq!(matches, regex.is_match(subject));
    }
    let escaped = pattern.replace('\\', r"\\").replace('*', r"\*");
    assert_eq!(Wildcard::new(&escaped).matches(subject), pattern == subject);
}

/// No text before or after a denied command hides it, and the rules that are suggested can be read.
fn bash(input: &[u8]) {
    let input = text(input);
    let guarded = compile(&["Bash".into()], &["Bash(rm *)".into(), "Read(.env)".into()]);
    // Of all that can be left open, only a here-document takes in the last line without an error.
    let last = (!input.contains("<<")).then(|| format!("{input}\n\nrm x"));
    for command in last.into_iter().chain([format!("rm x\n{input}")]) {
        assert!(!is_allowed(&judge(&guarded, "Bash", "command", &command)), "{command:?}");
        assert!(!is_read_only_command(&command), "{command:?}");
    }
    if let Decision::Ask { suggested_rules, .. } =
        judge(&compile(&[], &[]), "Bash", "command", &input)
    {
        compile(&suggested_rules, &[]);
    }
}

/// A denial has a reason, a guard that fails blocks, and a reply amid other output grants nothing.
fn hook_verdict(input: &[u8]) {
    let output = text(input);
    for event in [HookEvent::PreToolUse, HookEvent::PermissionRequest, HookEvent::PostToolUse] {
        let verdict = HookVerdict::from_command(event, Some(0), &output, "");
        let denies = verdict.permission == Some(Behavior::Deny);
        assert!(!denies || verdict.block.is_some());
        assert!(denies || !(verdict.failed && event.is_guard()));
        assert!(verdict.updated_input.as_ref().is_none_or(Value::is_object));

        let amid = HookVerdict::from_command(event, Some(0), &format!("log: {output}"), "");
        assert_ne!(amid.permission, Some(Behavior::Allow));
        assert_eq!((amid.updated_input, amid.updated_output), (None, None));
    }
}
