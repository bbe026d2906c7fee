//! Each run's place on this worker, which lasts while any of its agents is here.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use async_trait::async_trait;
use fleet_api::{Leave, RunOptions};
use fleet_budget::{Command, Limit};
use fleet_protocol::{AgentId, AgentSpec, Outcome, Run, Ticket};
use fleet_registry::{Document, Link};
use fleet_runtime::{Config, Host, Site, Sites, Unplaced};
use fleet_sdk::{canonical_folder, served::Outfit};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use uuid::Uuid;

use crate::{Premises, approver, results, workspace::Workspace};

pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

struct Place {
    outfit: Outfit,
    spec: Arc<AgentSpec>,
    host: Arc<Host>,
    folder: PathBuf,
    /// A run in a folder that every worker has needs no copy.
    workspace: Option<Arc<Workspace>>,
    copy: String,
    stream_events: bool,
}

/// A run's place, which the first of its agents to arrive sets up.
type Plot = OnceCell<Place>;

pub(crate) struct RunSites {
    link: Link,
    config: Config,
    premises: Premises,
    name: String,
    plots: Mutex<HashMap<AgentId, Weak<Plot>>>,
}

impl RunSites {
    pub(crate) fn new(link: Link, config: Config, premises: Premises, name: String) -> Self {
        let config = Config { state_dir: premises.folder.clone(), ..config };
        Self { link, config, premises, name, plots: Mutex::default() }
    }

    fn plot(&self, run: &AgentId) -> Arc<Plot> {
        let mut plots = self.plots.lock();
        if plots.len() == plots.capacity() {
            plots.retain(|_, plot| plot.strong_count() > 0);
        }
        let plot = plots.get(run).and_then(Weak::upgrade).unwrap_or_default();
        plots.insert(run.clone(), Arc::downgrade(&plot));
        plot
    }

    /// Settings are read before the run's changes are put back, so an agent cannot give itself rights by editing them.
    async fn set_up(&self, run: &AgentId) -> Result<Place, Cause> {
        let bus = &self.link.0;
        let order = Document::order(run);
        let (options, ceiling) = &tokio::try_join!(order.read(&**bus), self.link.ceiling(()))?;
        ceiling.admit(options)?;
        let (leave, mut workspace) = (&ceiling.leave, None);
        for folder in &options.additional_directories {
            allowed_folder(folder, options, leave)?;
        }
        let folder = match &options.cwd {
            Some(folder) => allowed_folder(folder, options, leave)?,
            None => {
                let repository = options.repository.clone();
                let copy =
                    Workspace::check_out(bus.clone(), &self.premises, run, repository).await?;
                workspace.insert(Arc::new(copy)).folder.clone()
            }
        };
        let approver =
            options.ask_for_approval.then(|| approver::through(self.link.clone(), run.clone()));
        let mut outfit =
            Box::pin(Outfit::new(options, leave, &self.config, run, &folder, approver)).await?;
        if let notes @ [_, ..] = &outfit.notes()[..] {
            Document::notes(run).write(&**bus, &notes.to_vec()).await?;
        }
        let keeper = workspace.clone().map(|workspace| workspace as _);
        Ok(Place {
            spec: std::mem::take(&mut outfit.spec).into(),
            host: Host { keeper, ..outfit.host.clone() }.into(),
            copy: workspace.as_ref().map(|_| Uuid::new_v4().to_string()).unwrap_or_default(),
            stream_events: options.include_partial_messages,
            outfit,
            folder,
            workspace,
        })
    }

    async fn place(&self, ticket: &Ticket) -> Result<Site, Cause> {
        let (root, is_root) = (&ticket.run.root, ticket.parent.is_none());
        let (plot, mut ticket) = (self.plot(root), ticket.clone());
        let place = plot.get_or_try_init(|| Box::pin(self.set_up(root))).await?;
        if let Some(workspace) = &place.workspace {
            workspace.catch_up(is_root).await?;
        }
        let mut run = Run { stream_events: place.stream_events, ..Run::clone(&ticket.run) };
        run.workspace.root = place.folder.clone();
        ticket.run = run.into();
        if is_root {
            let text = Document::prompt(root, &ticket.prompt.id).read(&*self.link.0).await?;
            ticket.prompt = place.outfit.prompt(&ticket.prompt.id, &text)?;
            ticket.spec = place.spec.clone();
            if let Some(amount) = place.outfit.usual_budget {
                self.link
                    .command(Command::Limit(ticket.run.id.clone(), Limit::forever(amount)))
                    .await?;
            }
        }
        let (host, copy) = (place.host.clone(), place.copy.clone());
        Ok(Site { ticket: ticket.into(), host, copy, keeps: plot })
    }
}

/// The server judged the path as text. Only this machine knows where its links lead.
fn allowed_folder(folder: &Path, options: &RunOptions, leave: &Leave) -> Result<PathBuf, Cause> {
    let (real, shown) = (canonical_folder(folder)?, folder.display());
    let allowed: Vec<_> = leave.folders.iter().filter_map(|it| it.canonicalize().ok()).collect();
    let is_allowed = |folder: &Path| allowed.iter().any(|top| folder.starts_with(top));
    // A project's instructions may import any file of its repository.
    let loads_project = options.setting_sources.iter().flatten().next().is_some();
    let repository = real.ancestors().find(|folder| folder.join(".git").exists());
    if !is_allowed(&real) {
        Err(format!("{shown} leads outside the folders that this fleet allows").into())
    } else if loads_project && repository.is_some_and(|top| !is_allowed(top)) {
        Err(format!(
            "{shown} is in a repository that this fleet does not allow; leave out settingSources"
        )
        .into())
    } else {
        Ok(real)
    }
}

#[async_trait]
impl Sites for RunSites {
    async fn open(&self, ticket: &Ticket) -> Result<Site, Unplaced> {
        let failed = |cause: Cause| Unplaced::Failed(format!("The run cannot be set up: {cause}"));
        if ticket.parent.is_none() {
            let attempt = (ticket.agent.clone(), ticket.run.id.clone(), self.name.clone());
            if !self.link.start(attempt).await.map_err(|error| failed(error.into()))? {
                return Err(Unplaced::Over);
            }
        }
        self.place(ticket).await.map_err(failed)
    }

    async fn conclude(&self, ticket: &Ticket, outcome: &Outcome) {
        let plot = self.plot(&ticket.agent);
        let workspace = plot.get().and_then(|place| place.workspace.as_deref());
        results::conclude(&self.link, &self.config.catalog, ticket, outcome, workspace).await;
    }
}
