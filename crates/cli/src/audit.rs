//! `fleet audit`: the audit of the fleet at `FLEET_URL`, or of this machine's sessions and reviews.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use fleet_bus::{Bus, EmbeddedBus};
use fleet_chronicle::{
    audit::{Window, entries},
    read_family,
};
use fleet_protocol::AgentId;
use fleet_sdk::Variables;
use serde_json::json;

#[derive(Args)]
pub(crate) struct AuditArguments {
    /// Only this run, review or session
    id: Option<String>,
    /// Read the sessions and reviews in the state folder, not the fleet at FLEET_URL
    #[arg(long, conflicts_with = "team")]
    local: bool,
    /// Only this team's
    #[arg(long)]
    team: Option<String>,
    /// Only what happened from this day (UTC) or RFC 3339 time on
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only what happened before this one
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

pub(crate) async fn run(arguments: AuditArguments) -> anyhow::Result<ExitCode> {
    let AuditArguments { id, local, team, since, until } = arguments;
    let window =
        Window::parse(since.as_deref(), until.as_deref()).map_err(|cause| anyhow!("--{cause}"))?;
    if local {
        return of_this_machine(id, window).await.map(|()| ExitCode::SUCCESS);
    }
    let fleet = Variables::of_process().fleet()?;
    let fleet = fleet.context(
        "set FLEET_URL to the fleet's address, or pass --local for this machine's sessions",
    )?;
    let query =
        crate::remote::query([("id", id), ("team", team), ("since", since), ("until", until)]);
    let print = |piece: &[u8]| anyhow::Ok(io::stdout().write_all(piece)?);
    fleet.download(&format!("/v1/audit?{query}"), print).await.map(|()| ExitCode::SUCCESS)
}

async fn of_this_machine(id: Option<String>, window: Window) -> anyhow::Result<()> {
    let bus = EmbeddedBus::open(&Variables::of_process().state_dir()?)?;
    let mut roots = bus.list_journals().await?;
    // A subagent's name has `_`, and that of a ledger `.`.
    roots.retain(|it| !it.name.contains(['_', '.']) && id.iter().all(|id| *id == it.name));
    ensure!(
        id.is_none() || !roots.is_empty(),
        "there is no such session; see `fleet sessions list`"
    );
    roots.sort_by_key(|root| std::cmp::Reverse(root.modified));
    for root in roots {
        let family = read_family(&bus, AgentId::new(root.name.as_str())).await?;
        let all = family.into_iter().flat_map(entries).collect();
        io::stdout().write_all(window.lines(&json!({"run": root.name}), all).as_bytes())?;
    }
    Ok(())
}
