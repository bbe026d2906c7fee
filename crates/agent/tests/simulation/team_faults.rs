//! A team that acts at random, through crashes at any point, repeated and replayed mail, interrupts and resumes.

use std::collections::BTreeMap;

use fleet_agent::Input;
use fleet_protocol::*;
use serde_json::json;

use crate::team_world::{Use, World, lead, send, set, start};

const NAMES: [&str; 3] = ["ada", "bob", "cy"];
const TASKS: u64 = 4;

struct Trial {
    world: World,
    dice: u64,
    prompt: usize,
    /// How many more random tool calls and faults there may be, so that every trial ends.
    actions: u32,
    faults: u32,
    messages: u32,
}

impl Trial {
    fn roll(&mut self, sides: usize) -> usize {
        self.dice = self.dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.dice >> 33) as usize % sides
    }

    fn strikes(&mut self, one_in: usize) -> bool {
        let strikes = self.faults > 0 && self.roll(one_in) == 0;
        self.faults -= u32::from(strikes);
        strikes
    }

    fn message(&mut self, to: &str) -> Use {
        self.messages += 1;
        send(to, &format!("#{}#", self.messages))
    }

    fn choose_calls(&mut self, id: &AgentId) -> Vec<Use> {
        let has_replied = self.world.events(id).any(|it| matches!(it, Event::Replied { .. }));
        if *id == lead() && !has_replied {
            let create = |_| ("TaskCreate", json!({"subject": "Work"}));
            return (0..TASKS).map(create).chain(NAMES.map(start)).collect();
        }
        let count = self.roll(4).min(self.actions as usize);
        self.actions -= count as u32;
        let choose = |_| match self.roll(8) {
            0..3 => set(1 + self.roll(TASKS as usize) as u64, "in_progress"),
            3 => self.message("*"),
            4 => self.message(LEAD),
            other => self.message(NAMES[other - 5]),
        };
        (0..count).map(choose).collect()
    }

    /// Mail that was repeated is replayed in the place of its repeat, so the order is not kept either.
    fn restart(&mut self, id: &AgentId) {
        let mut node = self.world.nodes.remove(id).unwrap();
        if !node.mailbox.is_empty() {
            let turn = self.roll(node.mailbox.len());
            node.mailbox.rotate_left(turn);
        }
        let early = self.roll(node.mailbox.len() + 1);
        self.world.wake(node.ticket, node.mailbox, early);
    }

    fn play_once(&mut self) {
        let nodes = self.world.nodes.iter();
        let ready = nodes.filter(|(_, node)| node.call.is_some() || !node.inputs.is_empty());
        let ready: Vec<_> = ready.map(|(id, _)| id.clone()).collect();
        assert!(!ready.is_empty(), "deadlock");
        let id = &ready[self.roll(ready.len())];
        if self.strikes(300) {
            self.prompt += self.roll(2);
            return self.world.run(self.prompt);
        }
        if self.strikes(400) {
            return self.world.post(&lead(), Mail::Halt(Halt::Interrupted));
        }
        let mailbox = self.world.nodes[id].mailbox.clone();
        if !mailbox.is_empty() && self.strikes(15) {
            let repeat = mailbox[self.roll(mailbox.len())].clone();
            return self.world.nodes.get_mut(id).unwrap().inputs.push_back(Input::Mail(repeat));
        }
        if self.world.nodes[id].inputs.is_empty() {
            if *id != lead() && self.strikes(40) {
                return self.world.fail(id);
            }
            let calls = self.choose_calls(id);
            return self.world.answer(id, calls);
        }
        let mut step = self.world.step(id);
        if !self.strikes(12) {
            self.world.carry_out(id, step);
            return self.world.reap(id);
        }
        let done = self.roll(step.records.len() + step.effects.len() + 1);
        step.effects.truncate(done.saturating_sub(step.records.len()));
        step.records.truncate(done);
        self.world.carry_out(id, step);
        self.restart(id);
    }

    fn play_out(&mut self) -> Ending {
        for _ in 0..20_000 {
            if let Some(outcome) = &self.world.outcome {
                return outcome.ending.clone();
            }
            self.play_once();
        }
        panic!("the run does not end")
    }

    /// One more prompt, in which the lead wakes whoever an interrupt has stopped.
    fn call_the_roll(&mut self) {
        (self.faults, self.actions) = (0, 0);
        self.world.run(self.prompt + 1);
        while self.world.nodes[&lead()].call.is_none() {
            self.play_once();
        }
        let roll_call = self.message("*");
        self.world.answer(&lead(), vec![roll_call]);
        assert_eq!(self.play_out(), Ending::Completed);
        assert!(self.world.nodes.is_empty(), "a teammate outlived the run");
    }

    fn has_failed(&self, id: &AgentId) -> bool {
        self.world.events(id).any(|event| {
            matches!(event, Event::Finished(Outcome { ending: Ending::Failed(..), .. }))
        })
    }

    /// The numbers of the messages that an agent's model has read, in order.
    fn seen_by(&self, id: &AgentId) -> Vec<u32> {
        let texts = self.world.read.get(id).into_iter().flatten();
        texts.filter_map(|text| text.split('#').nth(1)?.parse().ok()).collect()
    }

    /// Returns how many deliveries and how many lost claims it has checked.
    fn check(&self) -> (usize, usize) {
        let (mut winners, mut deliveries, mut losses) = (BTreeMap::new(), 0, 0);
        for sender in self.world.journals.keys() {
            let mut last_places = BTreeMap::new();
            for (call, output) in self.world.results(sender) {
                losses += usize::from(output.text.contains("belongs to"));
                if call.name == "TaskUpdate"
                    && output.status == ToolStatus::Ok
                    && !self.has_failed(sender)
                {
                    let winner = winners.entry(call.input["taskId"].as_u64()).or_insert(sender);
                    assert_eq!(*winner, sender, "a claim has two winners");
                }
                for name in output.data["recipients"].as_array().into_iter().flatten() {
                    let reader = self.world.named(name.as_str().unwrap());
                    let number = call.input["message"].as_str().unwrap().trim_matches('#').parse();
                    let place = self.seen_by(&reader).iter().position(|seen| Ok(*seen) == number);
                    assert!(place.is_some() || self.has_failed(&reader), "{name} lost {number:?}");
                    let before = last_places.insert(reader, place).flatten();
                    assert!(place.is_none() || before < place, "{name} read {number:?} early");
                    deliveries += 1;
                }
            }
            let mut seen = self.seen_by(sender);
            seen.sort_unstable();
            assert!(seen.is_sorted_by(|a, b| a < b), "{sender} read a message twice: {seen:?}");
        }
        (deliveries, losses)
    }
}

#[test]
fn each_claim_has_one_winner_each_message_is_read_once_and_the_run_ends() {
    let (mut deliveries, mut losses) = (0, 0);
    for seed in 0..200 {
        let world = World::default();
        let mut trial =
            Trial { world, dice: seed, prompt: 0, actions: 40, faults: 30, messages: 0 };
        let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            trial.world.run(0);
            while trial.play_out() != Ending::Completed {
                trial.prompt += trial.roll(2);
                trial.world.run(trial.prompt);
            }
            trial.call_the_roll();
            trial.check()
        }));
        let checked = checked.unwrap_or_else(|_| panic!("with seed {seed}"));
        (deliveries, losses) = (deliveries + checked.0, losses + checked.1);
    }
    assert!(deliveries > 2_000 && losses > 200, "too little happened: {deliveries}, {losses}");
}
