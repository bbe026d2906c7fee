//! An agent that is woken in another copy of its workspace.

use fleet_agent::{Agent, Effect, Input, Remarks, ToolEnd, ToolStage};
use fleet_protocol::*;
use serde_json::json;

use crate::{recover, replied, reply, ticket};

struct Mover {
    agent: Agent,
    journal: Vec<Record>,
}

impl Mover {
    fn new() -> Self {
        let mut mover = Self { agent: recover(&ticket(0, 0), &[]), journal: Vec::new() };
        mover.wake("first", "/a/work");
        mover
    }

    fn take(&mut self, input: Input) -> Vec<Effect> {
        let step = self.agent.handle(input, Moment(0)).unwrap();
        self.journal.extend(step.records);
        step.effects
    }

    fn wake(&mut self, copy: &str, folder: &str) -> Vec<Effect> {
        self.agent = recover(&ticket(0, 0), &self.journal);
        self.take(Input::Woken(vec![Mail::Placed { copy: copy.into(), folder: folder.into() }]))
    }

    fn start_looking(&mut self) {
        self.take(replied(reply(self.journal.len() as u64, "Hm.", [("Look", json!({}))])));
    }

    fn end_looking(&mut self, output: ToolOutput) -> Vec<Effect> {
        self.take(Input::ToolEnded(0, ToolEnd::Answered(output), Remarks::default()))
    }
}

/// How often the request among these effects tells of a move to `/b`.
fn times_told(effects: &[Effect]) -> usize {
    let Some(Effect::Call(call)) = effects.last() else { panic!("no call in {effects:?}") };
    let blocks = call.request.messages.iter().flat_map(|message| &message.content);
    blocks.filter(|block| block.json().contains(r#"now at \"/b\""#)).count()
}

#[test]
fn a_restarted_tool_finds_its_memory_moved_and_the_model_is_told_once() {
    let mut mover = Mover::new();
    let memory = |root: &str| {
        let path = format!("{root}/bin:/a/work-2:/x/a/work:{root}");
        ToolOutput::ok("Seen.")
            .remembering("shell.folder", json!(format!("{root}/src")))
            .remembering("shell.variables", json!({"PATH": path}))
            .remembering(format!("file:{root}/x"), json!("hash"))
    };
    mover.start_looking();
    mover.end_looking(memory("/a/work"));
    mover.start_looking();

    let effects = mover.wake("second", "/b");
    let [Effect::RunTool(job)] = &effects[..] else { panic!("{effects:?}") };
    assert!(matches!(&job.stage, ToolStage::Run(moved) if **moved == memory("/b").remember));
    assert_eq!(times_told(&mover.end_looking(ToolOutput::ok("Seen."))), 1);
    assert_eq!(times_told(&mover.wake("second", "/b")), 1);
    let placings = mover.journal.iter().filter(|r| matches!(r.event, Event::Placed { .. }));
    assert_eq!(placings.count(), 2);
}

#[test]
fn an_agent_without_tool_results_is_not_told() {
    assert_eq!(times_told(&Mover::new().wake("second", "/b")), 0);
}

#[test]
fn a_move_does_not_wake_an_agent_that_has_answered() {
    let mut mover = Mover::new();
    mover.start_looking();
    mover.end_looking(ToolOutput::ok("Seen."));
    // Its Stop hook is running.
    mover.take(replied(reply(0, "Done.", [])));
    assert!(mover.wake("second", "/b").is_empty());
    assert_eq!(mover.agent.outcome().unwrap().ending, Ending::Completed);
}
