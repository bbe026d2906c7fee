//! Carries one folder's changes into a container, or out of it.

use std::{io, path::Path, sync::Arc};

use fleet_guest::{Channel, Request, Sink};
use parking_lot::Mutex;

use crate::{SandboxError, blocking, container::Container, landing::Landing};

/// Notes for the agent and the user, and whether all the changes came.
type Pulled = (Vec<String>, Result<(), SandboxError>);

/// Has `send` write changes for a folder of the container.
pub(crate) async fn push<T: Send + 'static>(
    to: &Container,
    folder: &Path,
    send: impl FnOnce(&mut io::BufWriter<Sink>) -> io::Result<T> + Send + 'static,
) -> Result<T, SandboxError> {
    let pushed = async {
        let Channel { sender, mut receiver } = to.open(&Request::Push(folder.to_owned())).await?;
        let sent = blocking(move || send(&mut sender.blocking())).await;
        match sent {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            // If the container stopped reading, it says why.
            sent => match receiver.receive::<Result<(), String>>().await? {
                Ok(()) => sent,
                Err(cause) => {
                    Err(io::Error::other(format!("{cause:.300}; is --sandbox-disk large enough?")))
                }
            },
        }
    };
    pushed.await.map_err(|error| to.explain("copy the workspace in", &error))
}

pub(crate) async fn pull(
    from: &Container,
    folder: &Path,
    request: Request,
    landing: Arc<Mutex<Landing>>,
    is_new_keeper: bool,
) -> Pulled {
    let asked = async {
        if is_new_keeper {
            let agreed = landing.lock().versions();
            let mut channel = from.open(&Request::Adopt(folder.to_owned())).await?;
            channel.sender.send_list(&agreed).await?;
            channel.receiver.receive::<()>().await?;
        }
        from.open(&request).await
    };
    land(from, asked.await, landing).await
}

/// Applies the changes that come on a channel.
pub(crate) async fn land(
    from: &Container,
    channel: io::Result<Channel>,
    landing: Arc<Mutex<Landing>>,
) -> Pulled {
    let landed = blocking(move || {
        let mut notes = Vec::new();
        Ok((landing.lock().pull(&mut channel?.receiver.blocking(), &mut notes), notes))
    });
    let (taken, notes) = landed.await.unwrap_or_else(|error| (Err(error), Vec::new()));
    (notes, taken.map_err(|error| from.explain("read the workspace's changes", &error)))
}
