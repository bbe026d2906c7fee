//! Labels that say whose a container is, and the reaper that goes by them.
//!
//! A running container looks after itself: it ends when its connection closes or falls silent, and the engine removes
//! it. That leaves those that Fleet died before starting, and those that the engine failed to remove.

use std::{
    collections::HashMap,
    fs,
    time::{Duration, UNIX_EPOCH},
};

use bollard::query_parameters::{ListContainersOptions, ListVolumesOptions, RemoveVolumeOptions};

use crate::{Engine, SandboxError, error::could_not};

const FLEET: &str = "fleet.sandbox.fleet";
const EXPIRES: &str = "fleet.sandbox.expires";
const OWNER: &str = "fleet.sandbox.owner";

/// How long a container may take to start.
const TERM: Duration = Duration::from_secs(600);

type Labels = HashMap<String, String>;

pub(crate) fn labels(fleet: &str) -> Labels {
    let owner = format!("{} {}", process_table().unwrap_or_default(), std::process::id());
    let expires = (now() + TERM).as_secs().to_string();
    let labels = [(FLEET, fleet.to_owned()), (EXPIRES, expires), (OWNER, owner)];
    labels.map(|(name, value)| (name.to_owned(), value)).into()
}

impl Engine {
    /// Removes this fleet's containers and volumes that are not in use and whose lease has lapsed.
    pub async fn reap(&self, fleet: &str) -> Result<(), SandboxError> {
        let filters = |name: &str, values: &[&str]| {
            let values = values.iter().map(|value| (*value).to_owned()).collect();
            Some([("label".into(), vec![format!("{FLEET}={fleet}")]), (name.into(), values)].into())
        };
        let idle = filters("status", &["created", "paused", "exited", "dead"]);
        let options = ListContainersOptions { all: true, filters: idle, ..Default::default() };
        let listed = self.docker.list_containers(Some(options)).await;
        for container in listed.map_err(could_not("list containers"))? {
            if let Some(id) =
                container.id.filter(|_| container.labels.as_ref().is_some_and(has_lapsed))
            {
                self.remove(&id).await;
            }
        }
        let options = ListVolumesOptions { filters: filters("dangling", &["true"]) };
        let listed = self.docker.list_volumes(Some(options)).await;
        for volume in listed.map_err(could_not("list volumes"))?.volumes.unwrap_or_default() {
            if has_lapsed(&volume.labels) {
                // Another reaper may have been first.
                let _ = self.docker.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await;
            }
        }
        Ok(())
    }
}

/// A lease lapses at its time, or as soon as its owner is known to be dead.
fn has_lapsed(labels: &Labels) -> bool {
    let expires = labels.get(EXPIRES).and_then(|seconds| seconds.parse().ok());
    let is_dead = |(table, id): (&str, &str)| {
        process_table().as_deref() == Some(table)
            && fs::exists(format!("/proc/{id}")).is_ok_and(|exists| !exists)
    };
    expires.is_some_and(|expires| now().as_secs() > expires)
        || labels.get(OWNER).and_then(|owner| owner.split_once(' ')).is_some_and(is_dead)
}

/// Names the set of processes among which this one's id has its meaning.
fn process_table() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{}/{}", boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}
