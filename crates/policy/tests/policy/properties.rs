//! What holds for any input.

use fleet_policy::{check_matcher, check_rule, is_read_only_command, parse_rules};
use fleet_protocol::{Behavior, PermissionMode};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use crate::project::{Outcome, Project};

const PIECES: &[&str] = &[
    " ",
    " ",
    " ",
    "\n",
    "\t",
    "\r",
    ";",
    "&&",
    "||",
    "|",
    "&",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "[[",
    "]]",
    "'",
    "\"",
    "`",
    "\\",
    "\\\n",
    "$",
    "$(",
    "${",
    "$((",
    "$'",
    "<",
    ">",
    ">&",
    "<<",
    "<<E\n",
    "\nE\n",
    "<<<",
    "#",
    "=",
    "*",
    "~",
    "-",
    "-c",
    "-é",
    "/",
    "..",
    "é",
    "\u{10ffff}",
    "2",
    "a",
    ".env",
    "ls ",
    "cat ",
    "echo ",
    "rm ",
    "mv ",
    "cd ",
    "git ",
    "sh ",
    "env ",
    "xargs ",
    "find ",
    "-exec ",
    "for a in ",
    "do ",
    "done",
    "if ",
    "then ",
    "fi",
];

const RULES: &[&str] = &[
    "Bash",
    "Bash(rm *)",
    "Bash(cat:*)",
    "Bash(git status)",
    "Read",
    "Read(.env)",
    "Read(//**)",
    "Edit",
    "Edit(src/**)",
    "Write(*)",
];

const CALLS: &[(&str, &str)] = &[
    ("Bash", "rm -r src"),
    ("Bash", "grep -r a ."),
    ("Bash", "cat .env > src/a"),
    ("Bash", "git status"),
    ("Bash", "$A"),
    ("Read", ".env"),
    ("Read", "out/a"),
    ("Write", "src/a"),
    ("Edit", ".git/config"),
    ("Grep", "src"),
];

/// Ways to run `@`, which is shell text, or `%`, which is the same in quotes.
const SURROUNDINGS: &[&str] = &[
    "ls && @",
    "@ || ls",
    "ls; @",
    "ls\n@\nls",
    "ls | @",
    "( @ )",
    "{ @; }",
    "{ @; } > a",
    "{ @; } &\nwait",
    "echo $( @ )",
    "echo \"a $( @ )\"",
    "cat <( @ )",
    "A=$( @ )",
    "if ls; then @; fi",
    "for a in b; do @; done",
    "while @; do ls; done",
    "case a in a) @;; esac",
    "sh -c %",
    "eval %",
    "env A=1 bash -lc %",
    "timeout 5 nice nohup sh -c %",
    "time command sh -c %",
    "sudo -u me sh -c %",
    "ls | xargs sh -c %",
    "find . -exec sh -c % \\;",
    "exec sh -c %",
    "sh <<< %",
];

fn noise() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..16).prop_map(|pieces| pieces.concat())
}

fn project() -> impl Strategy<Value = (PermissionMode, Option<Behavior>, [String; 3])> {
    use PermissionMode::*;
    let rules = || prop::collection::vec(select(RULES), 0..3).prop_map(|rules| rules.join(","));
    let modes = select(&[Plan, DontAsk, Default, AcceptEdits, BypassPermissions]);
    (modes, select(&[None, Some(Behavior::Allow)]), [rules(), rules(), rules()])
}

fn build(
    (mode, hook_says, [allow, ask, deny]): &(PermissionMode, Option<Behavior>, [String; 3]),
) -> Project {
    let mut project = Project::new().mode(*mode).allow(allow).ask(ask).deny(deny);
    project.hook_says = *hook_says;
    project
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_panics_and_plan_mode_runs_only_what_reads(texts in prop::collection::vec(noise(), 20)) {
        let project = Project::new().mode(PermissionMode::Plan).allow("Bash").deny("Bash(rm -r *) Read(./.env)");
        for text in texts {
            if project.outcome("Bash", &text) == Outcome::Run {
                prop_assert!(is_read_only_command(&text) || text.contains("cd "), "{text:?}");
            }
            prop_assert_ne!(project.outcome("Write", &text), Outcome::Run);
            project.decide("Glob", &text);
            let errors = ["Bash", "Read", "WebFetch"].map(|tool| check_rule(&format!("{tool}({text})")));
            for error in errors.into_iter().chain([check_matcher(&text)]).filter_map(Result::err) {
                prop_assert!(!error.to_string().contains('\n'), "{error}");
            }
        }
    }

    #[test]
    fn a_deny_rule_never_loosens_a_decision(setup in project(), rule in select(RULES), line in noise()) {
        let (before, after) = (build(&setup), build(&setup).deny(rule));
        for (tool, argument) in CALLS.iter().copied().chain([("Bash", line.as_str())]) {
            prop_assert!(after.outcome(tool, argument) >= before.outcome(tool, argument), "{tool} {argument:?}");
        }
    }

    #[test]
    fn a_denied_command_stays_denied_in_any_wrapper_or_chain(
        setup in project(),
        command in select(&["npm publish", "/bin/npm 'publish' a", "A=1 npm -s publish"]),
        layers in prop::collection::vec(select(SURROUNDINGS), 0..5),
    ) {
        let line = layers.iter().fold(command.to_owned(), |inner, layer| match layer.contains('@') {
            true => layer.replace('@', &inner),
            false => layer.replace('%', &format!("'{}'", inner.replace('\'', r#"'"'"'"#))),
        });
        prop_assert_eq!(build(&setup).deny("Bash(npm publish *)").outcome("Bash", &line), Outcome::Deny, "{}", line);
    }

    #[test]
    fn a_joined_list_splits_into_its_rules(rules in prop::collection::vec(r"[A-Z][a-z]{1,5}|Bash\([a-z][a-z ,*]{0,9}\)", 0..6)) {
        prop_assert_eq!(parse_rules(&rules.join(", ")), Ok(rules));
    }
}
