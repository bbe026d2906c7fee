//! `fleet.toml`.

use fleet_protocol::{Effort, Money, PermissionMode};
use fleet_settings::{AgentDefaults, Request, ReviewDefaults, load, load_review_defaults};

use crate::machine::*;

#[test]
fn the_example_sets_every_key() {
    let example = include_str!("../../../../config/fleet.example.toml");
    let machine =
        Machine::with(&[(OPERATOR_TOML, &example.replace("# reviewers_dir", "reviewers_dir"))]);
    let settings = machine.load(Some(&[]));
    let agent = AgentDefaults {
        thinks: None,
        model: Some("sonnet".into()),
        effort: Some(Effort::Medium),
        max_turns: Some(100),
        max_budget_usd: Some(Money::from_cents(500)),
        subagent_timeout_secs: Some(1800),
    };
    assert_eq!((settings.agent, settings.mode), (agent, Some(PermissionMode::Default)));
    assert_eq!([settings.allow.len(), settings.ask.len(), settings.deny.len()], [3, 1, 2]);
    assert_eq!(settings.web.private_hosts, ["wiki.internal.example", "10.1.0.0/16"]);
    assert_eq!(settings.web.search_allowance_usd, Some(Money::from_cents(25)));
    assert_eq!((settings.sandbox.memory, &*settings.sandbox.env["CI"]), (Some(6 << 30), "true"));
    let review = ReviewDefaults {
        sandbox: settings.sandbox.clone(),
        model: Some("sonnet".into()),
        effort: Some(Effort::High),
        max_budget_usd: Some(Money::from_cents(250)),
        parallel: Some(8),
        reviewers_dir: Some(machine.path("~/.config/reviewers")),
    };
    assert_eq!(load_review_defaults(&machine.path(OPERATOR_TOML)), Ok(review));
    assert_eq!(load_review_defaults(&machine.path("gone.toml")), Ok(ReviewDefaults::default()));
}

#[test]
fn dollars_are_exact() {
    for (written, nanos) in [
        ("0.29", 290_000_000),
        ("123456789.123456789", 123_456_789_123_456_789),
        ("1_000", 1_000_000_000_000),
        ("'$2.50'", 2_500_000_000),
    ] {
        let text = format!("version = 1\nagent.max_budget_usd = {written}");
        let settings = Machine::with(&[(OPERATOR_TOML, &text)]).load(None);
        assert_eq!(settings.agent.max_budget_usd, Some(Money::from_nanos(nanos)), "{written}");
    }
}

#[test]
fn a_project_can_only_lower_the_operators_budget() {
    let file = |usd: &str| {
        format!("version = 1\nagent.max_budget_usd = {usd}\nweb.search_allowance_usd = {usd}")
    };
    for (project, cents, notes) in [
        (file("9"), 200, &["cannot raise the limit of $2.00 to $9.00"][..]),
        (file("0.5"), 50, &[]),
        ("version = 1".into(), 200, &[]),
    ] {
        let settings =
            Machine::with(&[(OPERATOR_TOML, &file("2")), ("fleet.toml", &project)]).load(ALL);
        assert_eq!(settings.agent.max_budget_usd, Some(Money::from_cents(cents)));
        assert_eq!(settings.web.search_allowance_usd, Some(Money::from_cents(200)));
        assert_notes(&settings, notes);
    }
}

#[test]
fn the_operator_may_name_the_workspaces_file() {
    let machine = Machine::with(&[("fleet.toml", "version = 1\npermissions.allow = ['Edit']")]);
    let settings =
        load(&Request { fleet_toml: Some("fleet.toml".as_ref()), ..machine.request(None) })
            .unwrap();
    assert_eq!(settings.allow, ["Edit"]);
    assert_notes(&settings, &[]);
}

#[test]
fn a_mistake_names_its_line_and_key() {
    for (text, expected) in [
        ("[agent]", "1: the file must open with `version = 1`"),
        ("version = 2\nnew = 1", "1: version: this Fleet reads"),
        ("version = 1\n[agents]", "2: agents: unknown key; did you mean `agent`?"),
        ("version = 1\n[agent]\nbudget = 1", "3: agent.budget: unknown key; the keys here are"),
        ("version = 1\n[agent]\nmax_budget_usd = 2,50", "3: max_budget_usd: not valid TOML"),
        ("version = 1\n[agent]\nmax_budget_usd = -1", "3: agent.max_budget_usd: write dollars"),
        ("version = 1\n[agent]\nmax_budget_usd = inf", "3: agent.max_budget_usd: write dollars"),
        ("version = 1\n[agent]\nmax_budget_usd = 0x10", "3: agent.max_budget_usd: write dollars"),
        ("version = 1\n[agent]\neffort = 'hard'", "3: agent.effort: unknown choice `hard`"),
        ("version = 1\n[review]\nparallel = 0", "3: review.parallel: write a whole number"),
        ("version = 1\n[web]\nprivate_hosts = ['http://a']", "3: web.private_hosts[0]: "),
        ("version = 1\n[permissions]\ndeny = [\n'Bash(']", "4: permissions.deny[0]: "),
        (
            "version = 1\n[permissions]\ndeny = []\ndeny = []",
            "4: deny: not valid TOML: duplicate key",
        ),
    ] {
        let mistake = Machine::with(&[("fleet.toml", text)]).mistake(ALL);
        assert!(mistake.starts_with(&format!("fleet.toml:{expected}")), "{mistake}");
    }
}
