//! What the lead makes of a request, whether its own or a teammate's.

use fleet_protocol::{
    Service, TaskChange, TaskStatus, TeamMessage, TeamRequest, TeamTask, ToolOutput,
};
use serde_json::{Value, json};

use super::{Presence, Team, wording};

/// Ends a team that only talks, even with no budget.
const MAX_MESSAGES_PER_RUN: usize = 2_000;

const EVERYONE: &str = "*";

pub(crate) fn serve(team: &Team, caller: &str, request: TeamRequest) -> Service {
    let served = match request {
        TeamRequest::SendMessage { to, message } => send(team, caller, &to, &message),
        TeamRequest::TaskCreate { subject, description, blocked_by } => {
            let task = team.tasks.created(caller, subject, description, &blocked_by);
            task.map(|task| storing(team, task, Vec::new()))
        }
        TeamRequest::TaskList {} => Ok(showing(overview(team))),
        TeamRequest::TaskGet { task_id } => team.tasks.get(task_id).map(|task| {
            let mut whole = summary(team, task);
            whole["description"] = task.description.as_str().into();
            showing(json!({"task": whole}))
        }),
        TeamRequest::TaskUpdate(change) => update(team, caller, change),
    };
    served.unwrap_or_else(|reason| answering(ToolOutput::failed(reason)))
}

fn answering(answer: ToolOutput) -> Service {
    Service { answer, task: None, messages: Vec::new() }
}

/// As JSON, so that what a teammate wrote in a task cannot pass for anything but that field.
fn showing(facts: Value) -> Service {
    answering(ToolOutput::ok(facts.to_string()).with_data(facts))
}

fn storing(team: &Team, task: TeamTask, messages: Vec<TeamMessage>) -> Service {
    let shown = showing(json!({"task": summary(team, &task)}));
    Service { task: Some(task), messages, ..shown }
}

fn send(team: &Team, caller: &str, to: &str, message: &str) -> Result<Service, String> {
    if team.messages >= MAX_MESSAGES_PER_RUN {
        return Err(format!(
            "The team has sent {MAX_MESSAGES_PER_RUN} messages, which is the most for one prompt. Finish without more."
        ));
    }
    let is_broadcast = to == EVERYONE;
    if !is_broadcast {
        team.roster.check_reachable(to)?;
    }
    let others = team.roster.reachable().filter(|name| *name != caller);
    let to: Vec<_> = others.filter(|name| is_broadcast || *name == to).map(str::to_owned).collect();
    if to.is_empty() {
        return Err("That would reach nobody but you.".to_owned());
    }
    let sent = ToolOutput::ok(format!("Sent to {}.", to.join(", ")));
    let sent = answering(sent.with_data(json!({"recipients": to})));
    let text = wording::message(caller, is_broadcast, message);
    Ok(Service { messages: vec![TeamMessage { to, text }], ..sent })
}

fn update(team: &Team, caller: &str, change: TaskChange) -> Result<Service, String> {
    if let Some(owner) = change.owner.as_deref().filter(|name| !name.is_empty()) {
        team.roster.check_reachable(owner)?;
    }
    let task = team.tasks.changed(caller, change)?;
    let (id, old) = (task.id, team.tasks.get(task.id)?);
    let mut messages = Vec::new();
    let mut tell = |task: &TeamTask, text: String| {
        let owner = task.owner.clone().filter(|name| name != caller);
        if let Some(name) = owner.filter(|_| task.status != TaskStatus::Completed) {
            messages.push(TeamMessage { to: vec![name], text });
        }
    };
    if task.status == TaskStatus::Deleted {
        tell(old, format!("The lead has deleted task {id}. Stop working on it."));
    } else if task.owner != old.owner {
        tell(old, format!("The lead has taken task {id} from you. Stop working on it."));
        tell(&task, format!("The lead has given you task {id}. Read it with TaskGet."));
    }
    if matches!(task.status, TaskStatus::Completed | TaskStatus::Deleted) {
        for freed in team.tasks.all().filter(|other| team.tasks.blockers(other) == [id]) {
            tell(freed, format!("Your task {} is no longer blocked.", freed.id));
        }
    }
    Ok(storing(team, task, messages))
}

fn summary(team: &Team, task: &TeamTask) -> Value {
    let TeamTask { id, subject, authors, status, owner, .. } = task;
    let blockers = team.tasks.blockers(task);
    json!({"id": id, "subject": subject, "writtenBy": authors, "status": status, "owner": owner, "blockedBy": blockers})
}

fn overview(team: &Team) -> Value {
    let teammates = team.roster.0.iter().filter(|(_, member)| member.is_reachable());
    let teammates = teammates.map(|(name, member)| {
        let status = match member.presence {
            _ if member.is_idle() => "idle",
            Presence::Here => "working",
            Presence::Leaving | Presence::Left | Presence::Resting => "stopped",
        };
        json!({"name": name, "status": status})
    });
    let tasks: Value = team.tasks.all().map(|task| summary(team, task)).collect();
    json!({"tasks": tasks, "teammates": teammates.collect::<Value>()})
}
