//! The faults. One to NATS, one to a server and one to a worker may be in force at once.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;

use crate::{
    Options, leaders,
    world::{LEASE_SECS, Member, World},
};

/// From the last submission to the fault. A run takes about two seconds.
const HEAD_START: Duration = Duration::from_millis(800);

/// After a NATS server is back, so that it has caught up before another goes. Two down of three is an outage.
const NATS_RECOVERY: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Worker,
    Coordinator,
    Nats,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Harm {
    Kill,
    Freeze,
    Partition,
    Drain,
}

#[derive(Clone, Copy, Debug)]
struct Fault {
    victim: Victim,
    index: usize,
    harm: Harm,
}

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % bound
    }
}

fn every_kind() -> Vec<(Victim, Harm)> {
    let harms = |victim| [Harm::Kill, Harm::Freeze, Harm::Partition].map(|harm| (victim, harm));
    let kinds = [Victim::Worker, Victim::Coordinator, Victim::Nats].into_iter().flat_map(harms);
    kinds.chain([(Victim::Worker, Harm::Drain)]).collect()
}

impl Fault {
    fn set(self, world: &mut World, in_force: bool) {
        let Member { process, links } = match self.victim {
            Victim::Worker => &mut world.workers[self.index],
            Victim::Coordinator => &mut world.servers[self.index],
            Victim::Nats => return self.set_on_nats(world, in_force),
        };
        match (self.harm, in_force) {
            (Harm::Kill, true) => process.kill(),
            (Harm::Drain, true) => process.signal(Signal::SIGTERM),
            (Harm::Kill | Harm::Drain, false) => process.restart(),
            (Harm::Freeze, true) => process.signal(Signal::SIGSTOP),
            (Harm::Freeze, false) => process.signal(Signal::SIGCONT),
            (Harm::Partition, _) => links.iter().for_each(|link| link.set_cut(in_force)),
        }
    }

    /// A server that is cut off from its peers keeps its clients, which is the harder case.
    fn set_on_nats(self, world: &mut World, in_force: bool) {
        let (server, index) = (&mut world.nats[self.index], self.index);
        match (self.harm, in_force) {
            (Harm::Kill | Harm::Drain, true) => server.kill(),
            (Harm::Kill | Harm::Drain, false) => server.restart(),
            (Harm::Freeze, _) => server.set_frozen(in_force),
            (Harm::Partition, _) => (world.routes.iter())
                .filter(|(from, to, _)| [*from, *to].contains(&index))
                .for_each(|(.., route)| route.set_cut(in_force)),
        }
    }
}

/// Ends the faults whose time is up, and waits a moment.
fn mend(world: &mut World, in_force: &mut Vec<(Fault, Instant)>, nats_is_ready: &mut Instant) {
    for (fault, _) in in_force.extract_if(.., |(_, until)| *until <= Instant::now()) {
        fault.set(world, false);
        if fault.victim == Victim::Nats {
            *nats_is_ready = Instant::now() + NATS_RECOVERY;
        }
    }
    if in_force.iter().all(|(fault, _)| fault.victim == Victim::Nats) {
        world.revive();
    }
    sleep(Duration::from_millis(50));
}

/// Has work submitted before each fault, so that the fault finds it in flight. Returns when every fault has been mended.
pub(crate) fn inflict(
    world: &mut World,
    options: &Options,
    seed: u64,
    submit: impl Fn(usize) + Sync,
) {
    let (mut dice, mut deck, started) = (Dice(seed), Vec::new(), Instant::now());
    let (mut in_force, mut nats_is_ready) = (Vec::<(Fault, Instant)>::new(), Instant::now());
    for number in 1..=options.faults.get() {
        if deck.is_empty() {
            deck = every_kind();
        }
        let (victim, harm) = deck.swap_remove(dice.below(deck.len() as u64) as usize);
        let (any, millis) = (dice.below(3) as usize, 1_000 + dice.below(LEASE_SECS * 1_400));
        while in_force.iter().any(|(fault, _)| fault.victim == victim)
            || (victim == Victim::Nats && Instant::now() < nats_is_ready)
        {
            mend(world, &mut in_force, &mut nats_is_ready);
        }
        std::thread::scope(|scope| {
            let submitting = scope.spawn(|| submit(number - 1));
            while !submitting.is_finished() {
                mend(world, &mut in_force, &mut nats_is_ready);
            }
        });
        if victim == Victim::Nats && harm != Harm::Kill && !options.hit_leaders {
            leaders::relieve(&world.nats[any]);
        }
        sleep(HEAD_START);
        let index = if victim == Victim::Coordinator { world.coordinator() } else { any };
        // A restart would hide a leak, so a soak keeps its first server and its first worker.
        let is_kept = options.soak.is_some() && index == 0 && victim != Victim::Nats;
        let harm =
            if is_kept && matches!(harm, Harm::Kill | Harm::Drain) { Harm::Freeze } else { harm };
        let fault = Fault { victim, index, harm };
        println!(
            "{:4.0} s: fault {number}: {harm:?} {victim:?} {index} for {millis} ms",
            started.elapsed().as_secs_f32()
        );
        fault.set(world, true);
        in_force.push((fault, Instant::now() + Duration::from_millis(millis)));
    }
    while !in_force.is_empty() {
        mend(world, &mut in_force, &mut nats_is_ready);
    }
}
