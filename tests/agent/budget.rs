use std::time::Duration;

use fleet_testkit::{Ending, Gate, Reply, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, SONNET, assert_holds, finish, nanos, replying, run};

const DOLLAR: u64 = 1_000_000_000;

#[test]
fn eight_greedy_background_subagents_are_halted_within_a_dollar() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = ScriptedModel::start(move |request| {
        match (request.prompt().as_str(), request.turn()) {
        ("Go", 0) => (0..8).fold(Reply::text("Starting."), |reply, number| {
            reply.and_tool("Agent", json!({"description": "Work", "prompt": format!("Job {number}"), "run_in_background": true}))
        }),
        ("Go", _) | (_, 20..) => Reply::text("Done."),
        _ => Reply::text("More.").and_tool("Glob", json!({"pattern": "*"})).output_tokens(4_000).held_by(&held),
    }
    });
    let machine = Machine::new();
    let child = machine.agent(&model, &["--model", SONNET, "--max-budget-usd=1"]).spawn().unwrap();
    model.wait_until("four subagents' calls overlap", |calls| {
        calls
            .iter()
            .filter(|call| call.ending == Ending::Open && call.request.prompt() != "Go")
            .count()
            >= 4
    });
    gate.open();
    let result = finish(child).json(1);

    let whole: u64 = model
        .calls()
        .iter()
        .filter(|call| call.ending == Ending::Whole)
        .map(|call| call.cost)
        .sum();
    println!(
        "bill {} nano-dollars, {whole} on whole replies, {} calls at once",
        model.bill(),
        model.most_overlapping()
    );
    assert_eq!(result["subtype"], "error_max_budget_usd");
    assert!(model.bill() <= DOLLAR, "billed {}", model.bill());
    assert!(whole >= DOLLAR / 10 * 8, "only {whole} bought whole replies");
    assert_eq!(nanos(&result["total_cost_usd"]), model.bill());
    assert_eq!(result["unconfirmed_cost_usd"], 0.0);
}

#[test]
fn the_cost_is_the_bill_with_cache_tiers_surcharge_and_subagents() {
    let model = ScriptedModel::start(|request| match (request.model(), request.turn()) {
        (SONNET, 0) => {
            Reply::tool("Agent", json!({"description": "Read", "prompt": "Read", "model": "haiku"}))
                .output_tokens(2_000)
        }
        (SONNET, _) => Reply::text("Done.").us_only(),
        (_, 0) => (0..6).fold(Reply::empty(), |reply, _| {
            reply.and_tool("Read", json!({"file_path": "large.txt"}))
        }),
        _ => Reply::text("Read it."),
    });
    let machine = Machine::new();
    machine.write("large.txt", format!("{}\n", "word ".repeat(200)).repeat(75));
    let result = run(&mut machine.agent(&model, &["--model", SONNET])).json(0);

    assert!(
        model.calls().iter().any(|call| call.usage.cache_write > 100_000),
        "no call reached the long-prompt tier"
    );
    assert!(model.calls().iter().any(|call| call.usage.cache_read > 0));
    assert_eq!(nanos(&result["total_cost_usd"]), model.bill());
    let by_model =
        [SONNET, "claude-haiku-5-5"].map(|model| nanos(&result["modelUsage"][model]["costUSD"]));
    assert_eq!(by_model.iter().sum::<u64>(), model.bill());
}

#[test]
fn a_budget_too_small_for_one_call_spends_nothing() {
    let model = replying([Reply::text("Hello.")]);
    let result = run(&mut Machine::new().agent(&model, &["--max-budget-usd=0.01"])).json(1);
    assert_eq!((&result["subtype"], model.calls().len()), (&json!("error_max_budget_usd"), 0));
    assert_holds(&result["errors"][0], "$0.01 of $0.01 is left, and the next call could cost");
}

#[test]
fn a_reply_cut_by_a_reduced_limit_is_asked_for_again_with_more() {
    let model = replying([Reply::text("Long.").output_tokens(20_000)]);
    let result =
        run(&mut Machine::new().agent(&model, &["--model", SONNET, "--max-budget-usd=1"])).json(0);
    let calls = model.calls();
    assert_eq!(
        calls.iter().map(|call| (&call.ending, call.request.turn())).collect::<Vec<_>>(),
        [(&Ending::MaxTokens, 0), (&Ending::Whole, 0)]
    );
    assert_eq!(calls[1].request.max_tokens(), 32_000);
    assert_eq!(nanos(&result["total_cost_usd"]), model.bill());
}

#[test]
fn a_large_prompt_is_counted_when_its_bytes_do_not_fit() {
    let model = replying([Reply::text("Read it.")]);
    let machine = Machine::new();
    let mut command = machine.fleet(&model);
    command.args(["-p", "--output-format=json", "--model", SONNET, "--max-budget-usd=0.6"]);
    let result =
        crate::support::run_with_input(&mut command, "word ".repeat(80_000).as_bytes()).json(0);
    assert_eq!((model.token_counts(), nanos(&result["total_cost_usd"])), (1, model.bill()));
}

#[test]
fn streams_that_keep_breaking_cannot_pass_the_limit() {
    let model = replying([Reply::text("Long.")
        .output_tokens(u64::MAX)
        .lasting(Duration::from_millis(1))
        .cut()]);
    let result =
        run(&mut Machine::new().agent(&model, &["--model", SONNET, "--max-budget-usd=0.2"]))
            .json(1);
    assert_eq!(result["total_cost_usd"], result["unconfirmed_cost_usd"]);
    assert!((model.bill()..=DOLLAR / 5).contains(&nanos(&result["total_cost_usd"])), "{result}");
}

#[test]
fn a_model_with_no_price_runs_only_without_a_limit_or_with_a_price_file() {
    let (model, machine) = (replying([Reply::text("Hello.")]), Machine::new());
    let limited = ["--model=local-model", "--max-budget-usd=1"];
    run(&mut machine.agent(&model, &limited)).assert_refused(1, "`local-model` has no price");
    assert_eq!(model.calls().len(), 0);
    run(&mut machine.agent(&model, &limited[..1])).json(0);

    let rates = "{ input = 0, cache_write_5m = 0, cache_write_1h = 0, cache_read = 0, output = 1 }";
    machine.write("models.toml", format!("[models.local-model]\nprice = {rates}\n"));
    let result = run(machine.agent(&model, &limited).env("FLEET_MODELS", "models.toml")).json(0);
    assert_eq!(nanos(&result["total_cost_usd"]), model.calls()[1].usage.output * 1_000);
}
