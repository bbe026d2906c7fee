//! The live tree of a review's agents, drawn on standard error when that is a terminal.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use console::{Term, style, truncate_str};
use fleet_protocol::Money;
use fleet_review::{Activity, Progress, Stage, counted, visible};
use parking_lot::Mutex;

const FRAME: Duration = Duration::from_millis(100);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

struct StepView {
    name: String,
    /// Nothing while it waits for its turn.
    activity: Option<Activity>,
    findings: usize,
}

#[derive(Default)]
struct View {
    stages: Vec<(Stage, Vec<StepView>)>,
    spent: Money,
    lines_drawn: usize,
}

pub(crate) struct ProgressTree {
    terminal: Term,
    budget: Money,
    started: Instant,
    view: Mutex<View>,
}

impl ProgressTree {
    pub(crate) fn new(budget: Money) -> Self {
        Self {
            terminal: Term::buffered_stderr(),
            budget,
            started: Instant::now(),
            view: Mutex::default(),
        }
    }

    pub(crate) fn update(&self, progress: Progress) {
        let mut view = self.view.lock();
        match progress {
            Progress::Began(stage, names) => {
                view.stages.push((
                    stage,
                    names
                        .into_iter()
                        .map(|name| StepView { name, activity: None, findings: 0 })
                        .collect(),
                ));
            }
            Progress::Assigned(..) => {}
            Progress::Spent(cost) => view.spent += cost,
            Progress::Step(index, activity) => {
                match (view.stages.last_mut().and_then(|(_, steps)| steps.get_mut(index)), activity)
                {
                    (Some(step), Activity::Found) => step.findings += 1,
                    (Some(step), activity) => step.activity = Some(activity),
                    (None, _) => {}
                }
            }
        }
    }

    pub(crate) async fn animate(&self) -> Infallible {
        while self.terminal.is_term() {
            self.draw();
            tokio::time::sleep(FRAME).await;
        }
        std::future::pending().await
    }

    /// Leaves the last frame on the screen.
    pub(crate) fn finish(&self) {
        if self.terminal.is_term() {
            self.draw();
        }
    }

    fn draw(&self) {
        let mut view = self.view.lock();
        let ((height, width), elapsed) = (self.terminal.size(), self.started.elapsed());
        let spinner = SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let title = format!("{} of {} spent, {} s", view.spent, self.budget, elapsed.as_secs());
        let lines = frame(title, &view.stages, height.into(), spinner);
        let _ = self.terminal.clear_last_lines(view.lines_drawn);
        for line in &lines {
            let _ = self.terminal.write_line(&truncate_str(
                line,
                usize::from(width).saturating_sub(1),
                "…",
            ));
        }
        let _ = self.terminal.flush();
        view.lines_drawn = lines.len();
    }
}

/// Leaves a row for the cursor, since lines that scroll off the screen cannot be erased.
fn frame(
    title: String,
    stages: &[(Stage, Vec<StepView>)],
    height: usize,
    spinner: char,
) -> Vec<String> {
    let (room, most) = ((height.saturating_sub(8) / 2).max(1), height.saturating_sub(1));
    let mut lines = vec![title];
    for (stage, steps) in stages.iter().filter(|(_, steps)| !steps.is_empty()) {
        lines.extend(stage_lines(*stage, steps, room, spinner));
    }
    lines.push(String::new());
    // The earliest stages give way first.
    let excess = lines.len().saturating_sub(most).min(lines.len() - 1);
    lines.drain(1..=excess);
    lines.truncate(most);
    lines
}

fn stage_lines(stage: Stage, steps: &[StepView], room: usize, spinner: char) -> Vec<String> {
    let urgency = |step: &StepView| match step.activity {
        Some(Activity::Working(_) | Activity::Found) => 0,
        Some(Activity::Unfinished(_)) => 1,
        None => 2,
        Some(Activity::Done { .. }) => 3,
    };
    let ended = steps
        .iter()
        .filter(|step| {
            matches!(step.activity, Some(Activity::Done { .. } | Activity::Unfinished(_)))
        })
        .count();
    let mut shown: Vec<_> = steps.iter().collect();
    if shown.len() > room {
        shown.sort_by_key(|step| urgency(step));
        shown.truncate(room);
    }
    let mut branches: Vec<_> = shown.iter().map(|step| step_line(step, spinner)).collect();
    branches.extend((steps.len() > room).then(|| format!("and {} more", steps.len() - room)));
    let (title, last) =
        (if stage == Stage::Reviewing { "Reviewing" } else { "Verifying" }, branches.len() - 1);
    let branches = branches
        .into_iter()
        .enumerate()
        .map(|(index, line)| format!("{} {line}", if index == last { "└─" } else { "├─" }));
    std::iter::once(format!("{} {ended}/{}", style(title).for_stderr().bold(), steps.len()))
        .chain(branches)
        .collect()
}

fn step_line(step: &StepView, spinner: char) -> String {
    let (mark, doing) = match &step.activity {
        None | Some(Activity::Found) => (style('·').dim(), "queued"),
        Some(Activity::Working(doing)) => (style(spinner).cyan(), doing.as_str()),
        Some(Activity::Done { reused }) => {
            (style('✓').green(), if *reused { "reused" } else { "" })
        }
        Some(Activity::Unfinished(reason)) => (style('✗').red(), reason.as_str()),
    };
    let findings = if step.findings > 0 {
        format!("  {}", counted(step.findings, "finding"))
    } else {
        String::new()
    };
    let line = format!(
        "{} {}{findings}  {}",
        mark.for_stderr(),
        visible(&step.name),
        style(visible(doing)).for_stderr().dim()
    );
    line.replace('\t', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_fits_any_screen() {
        let step = |_| StepView { name: "step".to_owned(), activity: None, findings: 0 };
        let stages = [Stage::Reviewing, Stage::Verifying, Stage::Verifying]
            .map(|stage| (stage, (0..9).map(step).collect()));
        for height in 2..50 {
            let lines = frame("title".to_owned(), &stages, height, '.');
            assert!(lines.len() < height && lines[0] == "title", "{height}: {lines:?}");
        }
    }
}
