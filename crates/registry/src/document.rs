//! A run's large parts, which are stored beside the registry and never change.

use std::marker::PhantomData;

use fleet_api::RunOptions;
use fleet_bus::{Bus, BusError, read_journal, write_once};
use fleet_protocol::{AgentId, Format};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

const FORMAT: Format = Format { name: "fleet-document", version: 1 };

/// The name of a stored `T`. The first to write it wins.
pub struct Document<T>(pub(crate) String, PhantomData<fn(T) -> T>);

fn named<T>(name: String) -> Document<T> {
    Document(name, PhantomData)
}

impl Document<RunOptions> {
    /// What a run was submitted with.
    pub fn order(run: &AgentId) -> Self {
        named(format!("{run}.order"))
    }
}

impl Document<String> {
    /// The text of one of a run's prompts.
    pub fn prompt(run: &AgentId, prompt: &str) -> Self {
        named(format!("{run}.{prompt}.prompt"))
    }

    /// The commit that a run's workspace starts from.
    pub fn base(run: &AgentId) -> Self {
        named(format!("{run}.base"))
    }

    /// The workspace's changes at the time of a result, in Base64.
    pub fn patch(run: &AgentId, result: &str) -> Self {
        named(format!("{run}.{result}.patch"))
    }

    /// The journal that holds the latest snapshot of a run's workspace.
    pub fn snapshot_journal(run: &AgentId) -> String {
        format!("{run}.snapshot")
    }
}

impl Document<Vec<String>> {
    /// What setting a run up had to tell its submitter.
    pub fn notes(run: &AgentId) -> Self {
        named(format!("{run}.notes"))
    }
}

impl Document<Value> {
    /// An attempt's result message.
    pub fn result(run: &AgentId, result: &str) -> Self {
        named(format!("{run}.{result}.result"))
    }
}

impl<T: Serialize + DeserializeOwned + Sync> Document<T> {
    /// Stores it, unless it exists.
    pub async fn write(&self, bus: &dyn Bus, content: &T) -> Result<(), BusError> {
        write_once(bus, &self.0, FORMAT, content).await
    }

    /// Its content, if it exists.
    pub async fn find(&self, bus: &dyn Bus) -> Result<Option<T>, BusError> {
        Ok(read_journal(bus, &self.0, FORMAT).await?.pop())
    }

    /// The content of one that must exist.
    pub async fn read(&self, bus: &dyn Bus) -> Result<T, BusError> {
        let missing =
            || BusError::Damaged { name: self.0.clone(), line: 1, cause: "it is gone".to_owned() };
        self.find(bus).await?.ok_or_else(missing)
    }

    /// Deletes it.
    pub async fn remove(&self, bus: &dyn Bus) -> Result<(), BusError> {
        bus.remove_journal(&self.0).await
    }
}
