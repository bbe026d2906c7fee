//! The syntax of rules, and the rules for domains, MCP tools, subagents and skills.

use fleet_policy::{
    MAX_RULE_BYTES, MAX_RULES, Places, Policy, RuleError, check_rule, parse_rules, removes_tool,
    rule_from_above,
};
use fleet_protocol::Permissions;

use crate::project::{Outcome::*, Project};

#[test]
fn a_list_splits_outside_brackets_only() {
    let rules = parse_rules(" Read,Bash(git log, *)\r\n Bash(echo \\) x) Grep,").unwrap();
    assert_eq!(rules, ["Read", "Bash(git log, *)", "Bash(echo \\) x)", "Grep"]);
    assert_eq!(parse_rules(&"a,".repeat(MAX_RULES + 1)), Err(RuleError::TooMany));
}

#[test]
fn a_malformed_rule_is_named() {
    for rule in
        ["", "Bash(npm *", "(x)", "Read)", "Bash(a)b", "Bash(a) Read(b)", "Read Write", "mcp__"]
    {
        assert_eq!(check_rule(rule), Err(RuleError::Malformed(rule.into())));
    }
}

#[test]
fn a_pattern_that_would_match_nothing_is_an_error() {
    let long = format!("Bash({})", "a".repeat(MAX_RULE_BYTES));
    for (rule, cause) in [
        ("Bash()", "empty"),
        ("Bash(:*)", "no command"),
        ("bash(rm *)", "bash takes no pattern"),
        ("mcp__db__query(select *)", "takes no pattern"),
        ("WebFetch(example.com)", "write domain:"),
        ("WebFetch(domain:https://example.com)", "write domain:"),
        ("WebFetch(domain:example.*)", "write domain:"),
        ("WebFetch(domain:example.com:80)", "write domain:"),
        ("Read([a)", "unclosed"),
        ("Read(!a)", "negated"),
        ("Read(*/../a)", "cannot follow"),
        ("Read($HOME/.ssh)", "not expanded"),
        ("Read(secrets:*)", "for Bash rules"),
        (&long, "longer than"),
    ] {
        let message = check_rule(rule).unwrap_err().to_string();
        assert!(message.contains(cause) && !message.contains('\n'), "{message}");
    }
}

#[test]
fn a_rule_for_an_unknown_home_folder_is_an_error() {
    let permissions = Permissions { deny: vec!["Read(~/.ssh)".into()], ..Permissions::default() };
    let error =
        Policy::compile(&permissions, Places { root: "/w".into(), home: None }).unwrap_err();
    assert!(error.to_string().contains("home folder"));
}

#[test]
fn a_bare_deny_rule_removes_the_tool() {
    for (rule, tool, removed) in [
        ("Bash", "Bash", true),
        ("Bash(*)", "Bash", true),
        ("Bash(rm *)", "Bash", false),
        ("Bash", "BashOutput", false),
        ("Read", "Grep", false),
        ("Task", "Agent", true),
        ("Agent", "Task", true),
        ("mcp__db", "mcp__db__query", true),
        ("mcp__db__*", "mcp__db__query", true),
        ("mcp__*", "mcp__db__query", true),
        ("mcp__db", "mcp__db2__query", false),
        ("mcp__db__query", "mcp__db__query_all", false),
    ] {
        assert_eq!(removes_tool(&[rule.into()], tool), removed, "{rule} {tool}");
        Project::new().allow(rule).expect(
            if removed || tool == "Grep" || tool == "BashOutput" { Run } else { Ask },
            tool,
            &["make"],
        );
    }
}

#[test]
fn a_domain_rule_judges_the_real_host() {
    let same = [
        "https://example.com/a",
        "http://EXAMPLE.com.:8080",
        "https://a.test@example.com",
        "https://ex%61mple.com",
    ];
    let others = [
        "https://example.com@a.test",
        "https://example.com.a.test",
        "https://notexample.com",
        "https://a.test\\@example.com",
        "https://a.example.com",
    ];
    (Project::new().allow("WebFetch(domain:Example.com)"))
        .expect(Run, "WebFetch", &same)
        .expect(Ask, "WebFetch", &others);
    (Project::new().allow("WebFetch").deny("WebFetch(domain:example.com)"))
        .expect(Deny, "WebFetch", &same)
        .expect(Run, "WebFetch", &others)
        .expect(Ask, "WebFetch", &["example.com/a"]);
    (Project::new().allow("WebFetch(domain:*.example.com)"))
        .expect(Run, "WebFetch", &["https://a.b.example.com"])
        .expect(Ask, "WebFetch", &["https://example.com", "https://notexample.com"]);
    (Project::new().deny("WebFetch(domain:192.0.2.1)")).expect(
        Deny,
        "WebFetch",
        &["http://3221225985", "http://[::ffff:192.0.2.1]"],
    );
}

#[test]
fn subagents_and_skills_are_judged_by_name() {
    (Project::new().deny("Task(Explore) Skill(deploy:*)").ask("Agent(general-purpose)"))
        .expect(Deny, "Agent", &["Explore", "explore"])
        .expect(Ask, "Agent", &["", "general-purpose"])
        .expect(Run, "Agent", &["Plan", "deploy"])
        .expect(Deny, "Skill", &["deploy", "/deploy", "deploy:prod"])
        .expect(Run, "Skill", &["deployment", "Explore"]);
}

#[test]
fn a_deny_rule_follows_an_mcp_tool_that_was_renamed() {
    let long = format!("mcp__db__{}_drop", "a".repeat(60));
    let (cut, sibling) = (format!("{long:.55}_0123abcd"), format!("{long:.55}_ffffffff"));
    for (rule, tool, removed) in [
        ("mcp__db__a.b", "mcp__db__a_b_0123abcd", true),
        ("mcp__db__a", "mcp__db__a_b_0123abcd", false),
        (&long, &cut, true),
        ("mcp__db__*_drop", &cut, true),
        (&cut, &cut, true),
        (&sibling, &cut, false),
        ("mcp__db__a", &cut, false),
        ("mcp__other__*_drop", &cut, false),
    ] {
        assert_eq!(removes_tool(&[rule.into()], tool), removed, "{rule} {tool}");
    }
    Project::new().allow("mcp__db__*_drop").expect(Ask, &cut, &[""]);
}

#[test]
fn a_rule_from_a_folder_above_covers_the_same_paths() {
    let rules = ["Read(./other/**)", "Read(project/src/a)", "Read(**/project/key)", "Read(.env)"];
    let mut project = Project::new().allow("Read(//**)");
    project.permissions.deny = rules.map(|rule| rule_from_above(rule, "project".as_ref())).concat();
    (project.expect(Deny, "Read", &["../other/a", "src/a", "key", ".env", "../.env"])).expect(
        Run,
        "Read",
        &["other/a", "project/src/a", "src/key"],
    );
}
