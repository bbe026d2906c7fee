//! Asks an earlier attempt's reads and searches again, to see whether it still holds.

use std::{collections::HashMap, sync::Arc};

use fleet_protocol::{ToolCall, ToolOutput, ToolStatus};
use fleet_tools::{ToolContext, Toolbox, Workspace};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::digest::digest;

const CALLS_AT_ONCE: usize = 4;

/// An answer's status and, if it succeeded, a digest of its text.
type Gist = (ToolStatus, Option<String>);

fn gist(output: &ToolOutput) -> Gist {
    (output.status, (output.status == ToolStatus::Ok).then(|| digest([&output.text])))
}

/// Today's answers. Steps often make the same call, which then runs once.
#[derive(Default)]
pub(crate) struct Replays(Mutex<HashMap<String, Arc<OnceCell<Gist>>>>);

impl Replays {
    pub(crate) async fn all_match(
        &self,
        reads: Vec<(ToolCall, &ToolOutput)>,
        toolbox: &Toolbox,
        workspace: &Workspace,
    ) -> bool {
        let context = ToolContext::bare(workspace.clone());
        let check = async |call: ToolCall, then: Gist| {
            let run = async || gist(&toolbox.run(&call.name, call.input.clone(), &context).await);
            *self.answer_to(&call).get_or_init(run).await == then
        };
        let checks: Vec<_> =
            reads.into_iter().map(|(call, then)| check(call, gist(then))).collect();
        stream::iter(checks).buffer_unordered(CALLS_AT_ONCE).all(std::future::ready).await
    }

    fn answer_to(&self, call: &ToolCall) -> Arc<OnceCell<Gist>> {
        let mut answers = self.0.lock();
        answers.entry(format!("{} {}", call.name, call.input)).or_default().clone()
    }
}
