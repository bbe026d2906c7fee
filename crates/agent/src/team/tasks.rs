//! A team's task list, and who may change what in it.

use std::collections::{BTreeMap, BTreeSet};

use fleet_protocol::{LEAD, TaskChange, TaskId, TaskStatus, TeamTask, add_new};

use super::request::MAX_BLOCKERS;

const MAX_TASKS: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct TaskList {
    tasks: BTreeMap<TaskId, TeamTask>,
    last_id: u64,
}

impl TaskList {
    /// Part of the fold.
    pub(crate) fn store(&mut self, task: &TeamTask) {
        self.last_id = self.last_id.max(task.id.0);
        self.tasks.insert(task.id, task.clone());
        if task.status == TaskStatus::Deleted {
            self.tasks.remove(&task.id);
            for other in self.tasks.values_mut() {
                other.blocked_by.retain(|id| *id != task.id);
            }
        }
    }

    /// Part of the fold.
    pub(crate) fn free_claims_of(&mut self, name: &str) {
        for task in self.tasks.values_mut().filter(|task| is_claim_of(task, name)) {
            (task.owner, task.status) = (None, TaskStatus::Pending);
        }
    }

    pub(crate) fn claims_of(&self, name: &str) -> Vec<TaskId> {
        self.all().filter(|task| is_claim_of(task, name)).map(|task| task.id).collect()
    }

    pub(crate) fn unfinished(&self) -> Vec<TaskId> {
        self.all().filter(|task| task.status != TaskStatus::Completed).map(|task| task.id).collect()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &TeamTask> {
        self.tasks.values()
    }

    pub(super) fn get(&self, id: TaskId) -> Result<&TeamTask, String> {
        self.tasks.get(&id).ok_or_else(|| format!("There is no task {id}."))
    }

    /// The tasks that this one still waits for.
    pub(super) fn blockers(&self, task: &TeamTask) -> Vec<TaskId> {
        let is_open =
            |id: &TaskId| self.get(*id).is_ok_and(|other| other.status != TaskStatus::Completed);
        task.blocked_by.iter().copied().filter(is_open).collect()
    }

    /// The task that TaskCreate makes.
    pub(super) fn created(
        &self,
        caller: &str,
        subject: String,
        description: String,
        blocked_by: &[TaskId],
    ) -> Result<TeamTask, String> {
        if self.tasks.len() >= MAX_TASKS {
            return Err(format!(
                "The list has {MAX_TASKS} tasks, which is the most. The lead can delete some."
            ));
        }
        let mut task = TeamTask {
            id: TaskId(self.last_id + 1),
            subject,
            description,
            authors: vec![caller.to_owned()],
            status: TaskStatus::Pending,
            owner: None,
            blocked_by: Vec::new(),
        };
        self.block(&mut task, blocked_by).map(|()| task)
    }

    /// What TaskUpdate makes of a task.
    pub(super) fn changed(&self, caller: &str, change: TaskChange) -> Result<TeamTask, String> {
        let (id, old) = (change.task_id, self.get(change.task_id)?);
        check_right(caller, old, &change)?;
        let needs_owner = |status| matches!(status, TaskStatus::InProgress | TaskStatus::Completed);
        let mut task = old.clone();
        match change.owner {
            Some(owner) => task.owner = Some(owner).filter(|name| !name.is_empty()),
            None if change.status.is_some_and(needs_owner) => {
                task.owner.get_or_insert_with(|| caller.to_owned());
            }
            None => {}
        }
        let changes_hands = task.owner != old.owner;
        task.status = change.status.unwrap_or(match old.status {
            TaskStatus::InProgress if changes_hands => TaskStatus::Pending,
            status => status,
        });
        if task.owner.is_none() && needs_owner(task.status) {
            return Err(format!("A task that is {} must have an owner.", task.status));
        }
        if change.subject.is_some() || change.description.is_some() {
            add_new(&mut task.authors, &[caller.to_owned()]);
        }
        task.subject = change.subject.unwrap_or(task.subject);
        task.description = change.description.unwrap_or(task.description);
        self.block(&mut task, &change.add_blocked_by)?;

        // The lead may hand a task out ahead of its turn, but nobody may take it or work on it.
        let is_taken = changes_hands && task.owner.is_some() && caller != LEAD;
        let is_worked_on = task.status != old.status && needs_owner(task.status);
        match self.blockers(&task) {
            blockers if !blockers.is_empty() && (is_taken || is_worked_on) => {
                Err(format!("Task {id} is blocked by {}.", listed(&blockers)))
            }
            _ => Ok(task),
        }
    }

    fn block(&self, task: &mut TeamTask, blockers: &[TaskId]) -> Result<(), String> {
        let (mut ahead, mut seen) = (blockers.to_vec(), BTreeSet::new());
        while let Some(id) = ahead.pop() {
            let blocker = self.get(id)?;
            if id == task.id {
                return Err(format!("Task {id} would wait for itself."));
            }
            if seen.insert(id) {
                ahead.extend(&blocker.blocked_by);
            }
        }
        add_new(&mut task.blocked_by, blockers);
        if task.blocked_by.len() > MAX_BLOCKERS {
            return Err(format!(
                "Task {} would wait for more than {MAX_BLOCKERS} others.",
                task.id
            ));
        }
        Ok(())
    }
}

fn is_claim_of(task: &TeamTask, name: &str) -> bool {
    task.owner.as_deref() == Some(name) && task.status != TaskStatus::Completed
}

/// The lead may change any task, but a claim of its own can lose like any other.
fn check_right(caller: &str, task: &TeamTask, change: &TaskChange) -> Result<(), String> {
    let is_claim = change.status == Some(TaskStatus::InProgress) && change.owner.is_none();
    let assigns = change.owner.as_deref().is_some_and(|name| !name.is_empty() && name != caller);
    match &task.owner {
        Some(owner) if owner != caller && (caller != LEAD || is_claim) => {
            Err(format!("Task {} belongs to `{owner}`, and is {}.", task.id, task.status))
        }
        _ if caller != LEAD && (assigns || change.status == Some(TaskStatus::Deleted)) => {
            Err("Only the lead can delete a task or give it to someone else.".to_owned())
        }
        _ => Ok(()),
    }
}

pub(super) fn listed(ids: &[TaskId]) -> String {
    ids.iter().map(TaskId::to_string).collect::<Vec<_>>().join(", ")
}
