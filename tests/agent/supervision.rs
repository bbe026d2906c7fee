//! The actors, with tools and faults that the program does not offer.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use async_trait::async_trait;
use fleet_bus::{Bus, NatsBus, NatsConfig};
use fleet_protocol::{
    AgentId, AgentSpec, Ending, FailureKind, Money, News, Outcome, Permissions, Prompt, Run,
    ScopeId, Ticket, ToolOutput, ToolSpec, WorkspaceSpec,
};
use fleet_runtime::{Fleet, MAX_RESTARTS, Order};
use fleet_testkit::{NatsServer, Reply, ScriptedModel};
use fleet_tools::{Tool, ToolContext, Toolbox};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::support::{
    Machine, SONNET,
    faulty_bus::{Fault, FaultyBus},
    replying,
};

type Log = Arc<Mutex<Vec<String>>>;

/// Logs its calls. `Meet` returns only when three calls are in it at once, and `Explode` panics.
struct Probe {
    name: &'static str,
    log: Log,
    meeting: Barrier,
}

#[async_trait]
impl Tool for Probe {
    fn spec(&self) -> ToolSpec {
        let read_only = !matches!(self.name, "Deploy" | "Destroy");
        ToolSpec {
            name: self.name.into(),
            description: "A probe.".into(),
            input_schema: json!({"type": "object"}),
            read_only,
        }
    }

    async fn run(&self, _: Value, _: &ToolContext) -> ToolOutput {
        assert_ne!(self.name, "Explode");
        if self.name == "Meet" {
            self.meeting.wait().await;
        }
        self.log.lock().unwrap().push(self.name.to_owned());
        ToolOutput::ok("Ran.")
    }
}

struct Played {
    outcome: Outcome,
    restarts: u32,
    log: Vec<String>,
    spend: fleet_budget::Spend,
}

async fn play(
    model: &ScriptedModel,
    saboteur: impl Fn(&str, &str, &str) -> Option<Fault> + Send + Sync + 'static,
) -> Played {
    let machine = Machine::new();
    play_on(FaultyBus::open(&machine.state_dir(), saboteur), &machine, model).await
}

async fn play_on(bus: Arc<dyn Bus>, machine: &Machine, model: &ScriptedModel) -> Played {
    let log = Log::default();
    let probe = |name| Arc::new(Probe { name, log: log.clone(), meeting: Barrier::new(3) });
    let toolbox = ["Look", "Meet", "Explode", "Deploy", "Destroy"]
        .into_iter()
        .fold(Toolbox::default(), |toolbox, name| toolbox.with(probe(name)));
    let (config, subagents) = (machine.config(model), fleet_agent::built_in_subagents());
    let spec = AgentSpec {
        model: config.catalog.choose(SONNET, None).unwrap(),
        tools: toolbox.specs().into_iter().chain([fleet_agent::agent_tool(&subagents)]).collect(),
        permissions: Permissions {
            allow: ["Look", "Meet", "Explode", "Deploy"].map(Into::into).into(),
            ..Permissions::default()
        },
        subagents,
        ..AgentSpec::default()
    };
    let fleet = Fleet::on_bus(bus, &config, "ledger", toolbox.into()).await.unwrap();
    let order = Order {
        agent: AgentId::new("root"),
        spec: spec.into(),
        prompt: Prompt::only("Go"),
        workspace: WorkspaceSpec { root: machine.path("work"), honour_ignore_files: true },
        stream_events: false,
        shared_scopes: Vec::new(),
    };
    let (mut run, mut restarts) = (fleet.start(order).await.unwrap(), 0);
    let outcome = loop {
        match run.next().await {
            News::Ended(outcome) => break outcome,
            News::Restarting(..) => restarts += 1,
            _ => {}
        }
    };
    let spend = fleet.spend(&run.id).await.unwrap();
    assert_eq!((model.rejections(), spend.held), (vec![], Money::ZERO));
    assert!(spend.total().nanos() >= model.bill());
    Played { outcome, restarts, log: log.lock().unwrap().clone(), spend }
}

fn calling(names: &[&str]) -> Reply {
    names.iter().fold(Reply::empty(), |reply, name| reply.and_tool(*name, json!({})))
}

fn delegating() -> ScriptedModel {
    ScriptedModel::start(|request| match (request.prompt().as_str(), request.turn()) {
        ("Go", 0) => calling(&["Look"])
            .and_tool("Agent", json!({"description": "x", "prompt": "Near"}))
            .and_tool(
                "Agent",
                json!({"description": "x", "prompt": "Far", "run_in_background": true}),
            ),
        ("Near", 0) => calling(&["Deploy", "Look"]).thinking("Ship it."),
        _ => Reply::text("Done."),
    })
}

#[tokio::test]
async fn read_only_tools_run_at_once_and_others_alone_in_order() {
    let model = replying([
        calling(&["Meet", "Meet", "Meet", "Deploy", "Look", "Explode"]),
        Reply::text("Done."),
    ]);
    let played = play(&model, |_, _, _| None).await;
    assert_eq!(
        (played.log.join(" "), played.restarts),
        ("Meet Meet Meet Deploy Look".to_owned(), 0)
    );
    assert_eq!(model.calls()[1].request.tool_results()[5].text, "Explode crashed on this input.");
}

#[tokio::test]
async fn a_subagent_has_no_more_rights_than_its_parent() {
    let model = ScriptedModel::start(|request| match (request.prompt().as_str(), request.turn()) {
        ("Go", 0) => {
            calling(&["Destroy"]).and_tool("Agent", json!({"description": "x", "prompt": "Try"}))
        }
        ("Try", 0) => calling(&["Destroy", "Deploy"]),
        _ => Reply::text("Done."),
    });
    assert_eq!(play(&model, |_, _, _| None).await.log, ["Deploy"]);
}

#[tokio::test]
async fn a_panic_at_any_write_repeats_no_side_effect_and_loses_no_money() {
    for after_storing in [false, true] {
        for fatal_write in 0.. {
            let (model, writes) = (delegating(), AtomicUsize::new(0));
            let fault = move || {
                if after_storing { Fault::PanicAfterStoring } else { Fault::PanicBeforeStoring }
            };
            let played = play(&model, move |name, _, _| {
                (name != "ledger" && writes.fetch_add(1, Ordering::Relaxed) == fatal_write)
                    .then(fault)
            })
            .await;
            assert_eq!(played.outcome.ending, Ending::Completed, "write {fatal_write}");
            assert!(
                played.log.iter().filter(|tool| *tool == "Deploy").count() <= 1,
                "write {fatal_write}"
            );
            if played.restarts == 0 {
                assert!(fatal_write > 10);
                assert_eq!(played.spend.confirmed.nanos(), model.bill());
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_subagent_that_keeps_panicking_fails_alone() {
    let model = delegating();
    let played = play(&model, |_, stored, _| {
        stored.contains(r#""text":"Near""#).then_some(Fault::PanicBeforeStoring)
    })
    .await;
    assert_eq!((played.outcome.ending, played.restarts), (Ending::Completed, MAX_RESTARTS));
    let told = model
        .calls()
        .into_iter()
        .find(|call| call.request.prompt() == "Go" && call.request.turn() == 1)
        .unwrap();
    assert_eq!(told.request.tool_results()[1].text, "The agent kept failing: injected fault");
}

#[tokio::test]
async fn a_root_that_keeps_panicking_ends_after_its_subagents() {
    let model = delegating();
    let played = play(&model, |name, stored, _| {
        (name == "root" && stored.contains("subagent_started")).then_some(Fault::PanicBeforeStoring)
    })
    .await;
    assert!(matches!(played.outcome.ending, Ending::Failed(FailureKind::Crashed, _)));
}

#[tokio::test]
async fn nothing_is_sent_when_the_ledger_cannot_be_written() {
    let model = replying([Reply::text("Hello.")]);
    let played = play(&model, |name, _, _| (name == "ledger").then_some(Fault::DiskFull)).await;
    assert!(
        played.outcome.ending.to_string().contains("no storage space"),
        "{}",
        played.outcome.ending
    );
    assert_eq!((model.calls().len(), played.spend.total()), (0, Money::ZERO));
}

#[tokio::test]
async fn the_same_actors_run_and_recover_on_nats() {
    let server = NatsServer::start("");
    for fatal_write in [0, 3, 6, 9, 12] {
        let (machine, model, writes) = (Machine::new(), delegating(), AtomicUsize::new(0));
        let bus = NatsBus::connect(&NatsConfig {
            prefix: format!("fleet-{fatal_write}"),
            ..NatsConfig::new(server.url())
        })
        .await
        .unwrap();
        let bus = FaultyBus::over(bus, move |name, _, _| {
            (name != "ledger" && writes.fetch_add(1, Ordering::Relaxed) == fatal_write)
                .then_some(Fault::PanicAfterStoring)
        });
        let played = play_on(bus, &machine, &model).await;
        assert_eq!(
            (played.outcome.ending, played.restarts),
            (Ending::Completed, 1),
            "write {fatal_write}"
        );
        assert!(
            played.log.iter().filter(|tool| *tool == "Deploy").count() <= 1
                && machine.journals().is_empty()
        );
    }
}

#[tokio::test]
async fn an_agent_that_has_outlived_five_workers_is_failed_unrun() {
    let (server, machine, model) = (NatsServer::start(""), Machine::new(), delegating());
    let config =
        NatsConfig { lease: std::time::Duration::from_secs(2), ..NatsConfig::new(server.url()) };
    let (agent, workspace) = (
        AgentId::new("root"),
        WorkspaceSpec { root: machine.path("work"), honour_ignore_files: true },
    );
    let run = Arc::new(Run {
        id: ScopeId::new("run"),
        shared_scopes: vec![],
        root: agent.clone(),
        workspace,
        trace: None,
        stream_events: false,
    });
    let survivor = Arc::new(NatsBus::connect(&config).await.unwrap());
    let mut news = survivor.follow(&run.id).await;
    survivor
        .submit(Ticket {
            agent,
            parent: None,
            run,
            spec: Arc::default(),
            prompt: Prompt::only("Go"),
            background: false,
        })
        .await;
    for _ in 0..5 {
        NatsBus::connect(&config).await.unwrap().next_delivery().await.unwrap();
    }
    let _fleet =
        Fleet::on_bus(survivor, &machine.config(&model), "ledger", Toolbox::default().into())
            .await
            .unwrap();
    let Some(News::Ended(outcome)) = news.recv().await else { panic!("the run went on") };
    assert_eq!(
        (outcome.ending.to_string().contains("5 workers died"), model.calls().len()),
        (true, 0)
    );
}
