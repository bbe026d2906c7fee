//! One agent against random replies, failures, halts and crashes, some of which tear a write.

use std::collections::{BTreeMap, BTreeSet};

use fleet_agent::{Agent, CallEnd, Effect, Input, Remarks, Step, ToolEnd, ToolStage};
use fleet_protocol::*;
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{recover, replied, reply, ticket};

#[derive(Clone, Debug)]
enum Move {
    Reply(StopReason, Vec<&'static str>),
    Fail,
    Refuse,
    EndTool(Index),
    EndSubagent(Index),
    EndHook(bool),
    Interrupt,
}

/// A move, and whether the process dies having stored only some of the records that it led to.
fn any_move() -> impl Strategy<Value = (Move, Option<Index>)> {
    use StopReason::*;
    let reasons = vec![
        ToolUse,
        ToolUse,
        ToolUse,
        ToolUse,
        EndTurn,
        MaxTokens,
        PauseTurn,
        SchemaEnforcementFailed,
        ModelContextWindowExceeded,
    ];
    let tools = prop::collection::vec(
        prop::sample::select(vec!["Look", "Change", "Agent", "Background", "Unknown"]),
        0..5,
    );
    let next = prop_oneof![
        20 => (prop::sample::select(reasons), tools).prop_map(|(reason, tools)| Move::Reply(reason, tools)),
        2 => Just(Move::Fail),
        1 => Just(Move::Refuse),
        30 => any::<Index>().prop_map(Move::EndTool),
        15 => any::<Index>().prop_map(Move::EndSubagent),
        15 => any::<bool>().prop_map(Move::EndHook),
        1 => Just(Move::Interrupt),
    ];
    (next, prop::option::weighted(0.1, any::<Index>()))
}

#[derive(Default)]
struct World {
    journal: Vec<Record>,
    call: Option<HoldId>,
    prompts: usize,
    hook: bool,
    /// Each job's call, and whether it only runs the hooks after it.
    tools: BTreeMap<usize, (ToolCall, bool)>,
    subagents: BTreeSet<AgentId>,
    open_holds: BTreeSet<HoldId>,
    changes: BTreeSet<String>,
    sent: Vec<Value>,
}

impl World {
    fn start(&mut self) -> Agent {
        (self.call, self.hook, self.tools) = (None, false, BTreeMap::new());
        let mut agent = recover(&ticket(self.journal.len(), self.prompts), &self.journal);
        self.open_holds
            .retain(|hold| agent.last_closing().is_none_or(|(closed, _)| closed != *hold));
        self.take(agent.handle(Input::Woken(vec![]), Moment(0)).unwrap());
        agent
    }

    fn take(&mut self, step: Step) {
        self.journal.extend(step.records);
        for effect in step.effects {
            match effect {
                Effect::Call(call) => {
                    assert!(self.open_holds.is_empty(), "the last hold was left open");
                    self.check_history(&call.request);
                    self.open_holds.insert(call.hold.id.clone());
                    self.call = Some(call.hold.id);
                }
                Effect::Close(hold, _) => drop(self.open_holds.remove(&hold)),
                Effect::RunTool(job) => {
                    let (call, finishes) = (job.call, matches!(job.stage, ToolStage::Finish(_)));
                    assert!(
                        self.tools
                            .values()
                            .all(|(other, _)| other.name != "Change" && call.name != "Change"),
                        "a change runs alone"
                    );
                    assert!(
                        call.name == "Look"
                            || self.changes.insert(format!("{} {finishes}", call.id)),
                        "a change or a hook ran twice"
                    );
                    self.tools.insert(job.slot, (call, finishes));
                }
                Effect::RunHooks(_) => assert!(!std::mem::replace(&mut self.hook, true)),
                Effect::StartSubagent(ticket) => drop(self.subagents.insert(ticket.agent)),
                Effect::StopWork { .. } => (self.hook, self.tools) = (false, BTreeMap::new()),
                Effect::Pause(..) | Effect::Tell(..) | Effect::Remark(_) => {}
            }
        }
    }

    fn check_history(&mut self, request: &Request) {
        let messages: Vec<Value> =
            request.messages.iter().map(|message| json!(**message)).collect();
        let blocks = |message: &Value| message["content"].as_array().unwrap().clone();
        for (message, next) in
            messages.iter().zip(messages.iter().skip(1).chain([&json!({"content": []})]))
        {
            let calls: Vec<_> =
                blocks(message).iter().filter_map(|block| block.get("id").cloned()).collect();
            let results: Vec<_> =
                blocks(next).iter().map_while(|block| block.get("tool_use_id").cloned()).collect();
            assert_eq!(calls, results, "results come first, in order");
        }
        let flat: Vec<_> = messages.iter().flat_map(blocks).collect();
        let is_for_summary = flat.last().unwrap()["text"]
            .as_str()
            .is_some_and(|text| text.contains("replaced by a summary"));
        assert!(is_for_summary || flat.starts_with(&self.sent), "history only grows");
        self.sent = if is_for_summary { vec![] } else { flat };
    }

    fn input_for(&mut self, next: Move) -> Option<Input> {
        let pick = |which: Index, count: usize| which.index(count.max(1));
        Some(match next {
            Move::Reply(stop_reason, tools) => {
                let position = self.call.take()?.position;
                let calls = tools.iter().map(|name| {
                    let input = json!({"description": "d", "prompt": "p", "run_in_background": *name == "Background"});
                    (if *name == "Background" { "Agent" } else { name }, input)
                });
                let reply = Reply { stop_reason, ..reply(position, "Hm.", calls) };
                Input::CallEnded(CallEnd::Replied {
                    reply,
                    max_tokens: 8_000 * (1 + position % 4),
                    duration_ms: 0,
                })
            }
            Move::Fail => self
                .call
                .take()
                .map(|_| Input::CallEnded(CallEnd::Failed(CallError::lost("cut"))))?,
            Move::Refuse => {
                self.call.take().map(|_| Input::CallEnded(CallEnd::Refused("no room".into())))?
            }
            Move::EndTool(which) => {
                let slot = *self.tools.keys().nth(pick(which, self.tools.len()))?;
                let end = match self.tools.remove(&slot)? {
                    (call, false) if call.name == "Agent" => ToolEnd::Cleared(call.input, None),
                    _ => ToolEnd::Answered(ToolOutput::ok("Ran.")),
                };
                Input::ToolEnded(slot, end, Remarks::default())
            }
            Move::EndSubagent(which) => {
                let agent = self.subagents.iter().nth(pick(which, self.subagents.len()))?.clone();
                self.subagents.remove(&agent);
                Input::Mail(Mail::SubagentEnded(agent, Outcome::bare(Ending::Completed).into()))
            }
            Move::EndHook(blocks) => std::mem::take(&mut self.hook)
                .then(|| Input::HookEnded(blocks.then(String::new), Remarks::default()))?,
            Move::Interrupt => Input::Mail(Mail::Halt(Halt::Interrupted)),
        })
    }
}

#[test]
fn a_reply_whose_calls_share_an_id_is_asked_for_again_and_none_of_them_runs() {
    let mut twins = reply(0, "Hm.", [("Look", json!({}))]);
    twins.content.push(twins.content[1].clone());
    let mut world = World::default();
    let mut agent = world.start();
    for _ in 0..3 {
        assert!(world.call.take().is_some());
        world.take(agent.handle(replied(twins.clone()), Moment(0)).unwrap());
        assert!(world.tools.is_empty());
    }
    assert!(agent.outcome().unwrap().ending.to_string().contains("the same id"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_history_stays_valid_and_nothing_runs_twice_or_is_left(moves in prop::collection::vec(any_move(), 0..120)) {
        let mut world = World::default();
        let mut agent = world.start();
        for (next, crash) in moves {
            let Some(input) = world.input_for(next) else { continue };
            let step = agent.handle(input, Moment(0)).unwrap();
            match crash {
                None => world.take(step),
                Some(stored) => {
                    world.journal.extend_from_slice(&step.records[..stored.index(step.records.len() + 1)]);
                    world.prompts += stored.index(2);
                    agent = world.start();
                }
            }
            let is_busy = world.hook || world.call.is_some() || !world.tools.is_empty() || !world.subagents.is_empty();
            prop_assert_eq!(agent.outcome().is_none(), is_busy, "an agent ends exactly when it has nothing under way");
            prop_assert!(is_busy || world.open_holds.is_empty());
            if let Some(Outcome { ending, .. }) = agent.outcome() {
                world.prompts += usize::from(!matches!(ending, Ending::Halted(_)));
                agent = world.start();
            }
        }
    }
}
