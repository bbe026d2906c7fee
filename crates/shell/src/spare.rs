//! A shell that is started before its command is known, as starting one takes longer than a short command does.

use std::time::Duration;

use fleet_process::GuardedChild;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::launch::Recipe;

/// Lets the last command's result go out first.
const DELAY: Duration = Duration::from_millis(5);

type Starting = (Recipe, AbortOnDropHandle<Option<GuardedChild>>);

/// At most one shell, which has run nothing yet.
#[derive(Default)]
pub(crate) struct Spare(Mutex<Option<Starting>>);

impl Spare {
    /// Starts a shell soon, in place of any other.
    pub(crate) fn prepare(&self, recipe: Recipe) {
        let copy = recipe.clone();
        let start = tokio::runtime::Handle::current().spawn(async move {
            tokio::time::sleep(DELAY).await;
            copy.spawn().ok()
        });
        *self.0.lock() = Some((recipe, AbortOnDropHandle::new(start)));
    }

    /// The shell, if it is as a new one would be. It may have been killed, or its folder moved or replaced.
    pub(crate) async fn take(&self, wanted: &Recipe) -> Option<GuardedChild> {
        let taken = self.0.lock().take();
        let (_, start) = taken.filter(|(recipe, start)| recipe == wanted && start.is_finished())?;
        start.await.ok()?.filter(|shell| shell.is_in(&wanted.folder))
    }
}
