//! Traces of runs in one process.

use std::{net::TcpListener, path::Path};

use fleet_testkit::{Reply, ScriptedModel, free_port, traces::Collector};
use serde_json::json;

use crate::support::{
    Machine, nanos, python_program, replying, reviewers::*, run, scripts::*, traced,
};

pub(super) const CALLER: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

fn with_a_subagent() -> ScriptedModel {
    ScriptedModel::start(|request| match (request.prompt().as_str(), request.turn()) {
        ("Look at hush", 0) => calling([read("hush")]),
        ("Go", 0) => calling([delegate("Look at hush", false), bash("rm hush")]),
        _ => Reply::text("Done, hush."),
    })
}

#[test]
fn a_run_is_one_tree_under_its_caller_with_the_true_cost_and_no_content() {
    let (machine, model, collector) = (Machine::new(), with_a_subagent(), Collector::start());
    machine.write("hush", "hush\n");
    let settings = hook("PreToolUse", "Read", "true # hush");
    let mut command =
        machine.agent(&model, &["--model=claude-sonnet-4-6", "--settings", &settings]);
    let result = run(traced(&mut command, &collector).env("TRACEPARENT", CALLER)).json(0);

    let spans = collector.spans();
    let sub = " > execute_tool Agent > invoke_agent general-purpose";
    let expected = [
        String::new(),
        " > budget wait".to_owned(),
        " > chat claude-sonnet-4-6".to_owned(),
        " > execute_tool Agent".to_owned(),
        sub.to_owned(),
        format!("{sub} > budget wait"),
        format!("{sub} > chat claude-sonnet-4-6"),
        format!("{sub} > execute_tool Read"),
        format!("{sub} > execute_tool Read > hook PreToolUse"),
        format!("{sub} > execute_tool Read > permission"),
        " > execute_tool Agent > permission".to_owned(),
        " > execute_tool Bash".to_owned(),
        " > execute_tool Bash > permission".to_owned(),
    ];
    assert_eq!(spans.paths(), expected.map(|path| format!("invoke_agent main{path}")));
    let root = spans.only("invoke_agent main");
    assert_eq!(format!("00-{}-{}-01", root.trace, root.parent.as_ref().unwrap()), CALLER);
    assert_eq!(root.tag("gen_ai.conversation.id"), result["session_id"]);
    assert_eq!(collector.count(), spans.0.len());

    let agents: u64 = spans.named("invoke_agent").iter().map(|span| span.nanos()).sum();
    assert_eq!([spans.bill(), agents, nanos(&result["total_cost_usd"])], [model.bill(); 3]);
    let (call, usage) = (spans.named("chat")[3], model.calls()[3].usage);
    let input = usage.input + usage.cache_read + usage.cache_write;
    let tags = ["provider.name", "response.finish_reasons", "usage.input_tokens"];
    assert_eq!(
        tags.map(|name| call.tag(&format!("gen_ai.{name}"))),
        ["anthropic", "end_turn", &input.to_string()]
    );
    assert_eq!(spans.only("execute_tool Bash").tag("error.type"), "denied");
    let decisions =
        spans.named("permission").into_iter().map(|it| it.tag("fleet.permission.decision"));
    assert_eq!(decisions.filter(|decision| *decision == "deny").count(), 1);
    assert!(!format!("{spans:?}").contains("hush"));
}

#[test]
fn content_is_recorded_on_request_and_cut_to_size() {
    let (machine, collector) = (Machine::new(), Collector::start());
    machine.write("long", "é and more\n".repeat(1_500));
    let model = stepping([read("long")]);
    run(traced(&mut machine.agent(&model, &[]), &collector).env(CAPTURE, "true")).json(0);
    let spans = collector.spans();
    let said = |span: &str, tag| spans.named(span).pop().unwrap().tag(tag).to_owned();
    let prompt = json!([{"role": "user", "parts": [{"type": "text", "content": "Go"}]}]);
    assert_eq!(said("invoke_agent", "gen_ai.input.messages"), prompt.to_string());
    assert!(said("chat", "gen_ai.output.messages").contains("Done."));
    assert_eq!(said("execute_tool", "gen_ai.tool.call.arguments"), r#"{"file_path":"long"}"#);
    let result = said("execute_tool", "gen_ai.tool.call.result");
    assert!(result.contains("é and more") && (8_000..8_200).contains(&result.len()));
}

#[test]
fn the_standard_variables_are_obeyed_and_their_credentials_reach_no_tool() {
    let (machine, collector) = (Machine::new(), Collector::start());
    let model = stepping([bash("env")]);
    let agent = || {
        let mut command = machine.agent(&model, &["--allowedTools=Bash"]);
        traced(&mut command, &collector);
        command
    };
    for (name, value) in [
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
        ("TRACEPARENT", &CALLER.replace("-01", "-00")),
    ] {
        assert_eq!(run(agent().env(name, value)).stderr, "");
    }
    for (name, value) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "me:hunter2@collector"),
        ("OTEL_BSP_SCHEDULE_DELAY", "soon"),
    ] {
        let ran = run(agent().env(name, value));
        ran.json(0);
        assert!(ran.stderr.contains(name) && !ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
    assert_eq!(collector.count(), 0);
    assert!(machine.journals().iter().all(|journal| !journal.contains("\"trace\"")));

    let url = collector.variable()[0].1.replace("//", "//me:hunter2@") + "/v1/traces";
    run(agent().envs([
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", url.as_str()),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=hunter2%21"),
        ("OTEL_SERVICE_NAME", "reviews"),
        ("OTEL_RESOURCE_ATTRIBUTES", "region=north"),
        ("TRACEPARENT", "00-not-a-traceparent"),
    ]))
    .json(0);
    let spans = collector.spans();
    let root = spans.only("invoke_agent");
    assert_eq!(
        (&root.parent, root.tag("service.name"), root.tag("region")),
        (&None, "reviews", "north")
    );
    let headers = ["x-key", "authorization"].map(|name| collector.header(name).unwrap());
    assert_eq!(headers, ["hunter2!", "Basic bWU6aHVudGVyMg=="]);
    let seen = results(&model).pop().unwrap().text;
    assert!(seen.contains("OTEL_SERVICE_NAME=reviews") && !seen.contains("hunter2"), "{seen}");
}

#[test]
fn a_run_ends_well_without_waiting_out_a_collector_that_is_gone_or_silent() {
    let (machine, model) = (Machine::new(), stepping([]));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    // A refusal is not waited out, however long the timeout.
    for (port, timeout) in [(free_port(), "3600000"), (silent.local_addr().unwrap().port(), "")] {
        let mut command = machine.agent(&model, &[]);
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://127.0.0.1:{port}"));
        let ran = run(command.env("OTEL_EXPORTER_OTLP_TIMEOUT", timeout));
        assert_eq!(ran.json(0)["result"], "Done.");
        assert!(ran.stderr.starts_with("fleet: the trace is incomplete"), "{}", ran.stderr);
    }
}

#[test]
fn a_run_says_that_spans_overflowed_their_queue() {
    let (machine, model, collector) = (Machine::new(), stepping([]), Collector::start());
    let mut command = machine.agent(&model, &[]);
    command.env("OTEL_BSP_MAX_QUEUE_SIZE", "1");
    let ran = run(traced(&mut command, &collector));
    assert!(ran.stderr.starts_with("fleet: the trace is incomplete"), "{}", ran.stderr);
}

#[test]
fn a_resume_closes_the_spans_of_a_killed_process_and_counts_its_lost_call_once() {
    let (machine, collector) = (Machine::new(), Collector::start());
    let model = replying([
        calling([read("a")]),
        Reply::error(529, "overloaded_error"),
        Reply::text("Never.").stall(),
        Reply::text("Done."),
    ]);
    let mut first = traced(&mut machine.agent(&model, &[]), &collector).spawn().unwrap();
    model.wait_until("it stalls", |calls| calls.len() == 3);
    first.kill().unwrap();
    first.wait().unwrap();
    let result = run(traced(&mut machine.agent(&model, &["--continue"]), &collector)).json(0);

    let spans = collector.spans();
    let errors = |name| Vec::from_iter(spans.named(name).iter().map(|it| it.tag("error.type")));
    assert_eq!(spans.tops(), spans.named("invoke_agent"));
    assert_eq!(errors("invoke_agent"), ["abandoned", ""]);
    let mut calls = errors("chat");
    calls.sort_unstable();
    assert_eq!(calls, ["", "", "abandoned", "overloaded"]);
    assert!(spans.bill() == nanos(&result["total_cost_usd"]) && spans.bill() > model.bill());
}

#[test]
fn a_review_and_a_program_on_the_library_are_traced_too() {
    let (machine, model, collector) =
        (small_change(), finding(vec![off_by_one()]), Collector::start());
    let report = run(traced(&mut machine.review(&model, &[ALL_FOUR]), &collector)).json(0);
    let spans = collector.spans();
    assert_eq!(spans.tops(), [spans.only("review")]);
    assert_eq!(spans.named("invoke_agent").len(), 5);
    assert_eq!([spans.bill(), spans.only("review").nanos()], [nanos(&report["cost_usd"]); 2]);

    let (model, collector) = (stepping([write("docs/api.md")]), Collector::start());
    let example = Path::new(env!("CARGO_BIN_EXE_fleet")).with_file_name("examples/quick_start");
    run(traced(&mut machine.program(example.to_str().unwrap(), &model), &collector));
    let spans = collector.spans();
    assert_eq!((spans.tops(), spans.bill()), (vec![spans.only("invoke_agent")], model.bill()));
}

#[test]
fn each_prompt_of_the_official_sdk_joins_its_hosts_trace_with_its_callbacks() {
    const HOST: &str = r#"
import anyio, sys
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, PermissionResultAllow

async def allow(*_):
    return PermissionResultAllow()

async def main():
    options = ClaudeAgentOptions(cli_path=sys.argv[1], can_use_tool=allow, env={"TRACEPARENT": sys.argv[2]})
    async with ClaudeSDKClient(options) as client:
        for prompt in "Go", "Again":
            await client.query(prompt)
            async for _ in client.receive_response():
                pass

anyio.run(main)
"#;
    let (machine, model, collector) = (Machine::new(), stepping([write("a")]), Collector::start());
    let mut host = machine.program(python_program("python").to_str().unwrap(), &model);
    let ran =
        run(traced(&mut host, &collector).args(["-c", HOST, env!("CARGO_BIN_EXE_fleet"), CALLER]));
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    let spans = collector.spans();
    let parents = spans
        .tops()
        .into_iter()
        .map(|it| format!("00-{}-{}-01", it.trace, it.parent.as_ref().unwrap()));
    assert_eq!((Vec::from_iter(parents), spans.bill()), (vec![CALLER.to_owned(); 2], model.bill()));
    assert_eq!(spans.only("permission").tag("fleet.permission.by"), "approver");
}
