//! Many channels over one pair of byte streams.
//!
//! A frame is a channel's number, a kind, a length and that many bytes. Each side may have only [`WINDOW`] unread frames
//! on a channel, so a slow reader holds up no other channel and a hostile writer cannot fill memory.

use std::{collections::HashMap, io, sync::Arc};

use parking_lot::{Mutex, MutexGuard};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    sync::{Semaphore, mpsc},
};
use tokio_util::sync::CancellationToken;

use crate::Channel;

pub(crate) const MAX_FRAME_BYTES: usize = 64 << 10;
pub(crate) const WINDOW: usize = 16;

/// The most channels that one side may have opened at a time.
const MAX_CHANNELS: usize = 256;
/// Room for all that the windows allow, with each channel's other frames.
const OUTBOX_FRAMES: usize = 4 * MAX_CHANNELS * WINDOW;

const OPEN: u8 = 0;
pub(crate) const DATA: u8 = 1;
/// Half a window has been read.
pub(crate) const CREDIT: u8 = 2;
const CLOSE: u8 = 3;

/// Which side this is. Each numbers its channels apart from the other's.
#[derive(Clone, Copy)]
pub enum End {
    /// Fleet.
    Host = 0,
    /// The program in the container.
    Guest = 1,
}

/// One side of a connection. Cheap to clone.
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    end: u64,
    outbox: mpsc::Sender<Vec<u8>>,
    table: Mutex<Table>,
    ended: CancellationToken,
}

#[derive(Default)]
struct Table {
    opened: u64,
    channels: HashMap<u64, Entry>,
}

/// The connection's hold on a channel. Dropping it ends the channel.
struct Entry {
    inbox: mpsc::Sender<Vec<u8>>,
    credit: Arc<Semaphore>,
    closed: CancellationToken,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.credit.close();
        self.closed.cancel();
    }
}

/// A channel's hold on the connection. Dropping it tells the other side.
pub(crate) struct Port {
    connection: Connection,
    number: u64,
    pub(crate) credit: Arc<Semaphore>,
    pub(crate) closed: CancellationToken,
}

impl Port {
    pub(crate) fn send(&self, kind: u8, bytes: &[u8]) {
        self.connection.send(self.number, kind, bytes);
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        if self.connection.table().channels.remove(&self.number).is_some() {
            self.send(CLOSE, &[]);
        }
    }
}

struct EndOnDrop(Connection);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Connection {
    /// The connection, the channels that the other side opens, and the work of carrying frames, which the caller must
    /// keep running.
    pub fn new(
        end: End,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> (Self, mpsc::Receiver<Channel>, impl Future<Output = io::Result<()>>) {
        let (outbox, unsent) = mpsc::channel(OUTBOX_FRAMES);
        let (arrivals, arrived) = mpsc::channel(MAX_CHANNELS);
        let (table, ended) = Default::default();
        let connection = Self(Arc::new(Shared { end: end as u64, outbox, table, ended }));
        let guard = EndOnDrop(connection.clone());
        let carry = async move {
            let guard = guard;
            tokio::select! {
                read = guard.0.read(input, arrivals) => read,
                written = write(output, unsent) => written,
                () = guard.0.ended() => Ok(()),
            }
        };
        (connection, arrived, carry)
    }

    /// Opens a channel. The other side hears of it with its first frame.
    pub fn open(&self) -> io::Result<Channel> {
        let mut table = self.table();
        table.opened += 1;
        let number = table.opened << 1 | self.0.end;
        let channel = self.add(&mut table, number)?;
        self.send(number, OPEN, &[]);
        Ok(channel)
    }

    /// Ends the connection and all its channels.
    pub fn end(&self) {
        self.0.ended.cancel();
        self.table().channels.clear();
    }

    /// Whether it has ended.
    pub fn has_ended(&self) -> bool {
        self.0.ended.is_cancelled()
    }

    /// Completes once it has ended.
    pub async fn ended(&self) {
        self.0.ended.cancelled().await;
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.table.lock()
    }

    fn add(&self, table: &mut Table, number: u64) -> io::Result<Channel> {
        if self.has_ended() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if table.channels.keys().filter(|other| *other & 1 == number & 1).count() >= MAX_CHANNELS {
            return Err(io::Error::other(format!("{MAX_CHANNELS} requests are already under way")));
        }
        let (inbox, frames) = mpsc::channel(WINDOW);
        let (credit, closed) = (Arc::new(Semaphore::new(WINDOW)), CancellationToken::new());
        let entry = Entry { inbox, credit: credit.clone(), closed: closed.clone() };
        table.channels.insert(number, entry);
        Ok(Channel::new(Port { connection: self.clone(), number, credit, closed }, frames))
    }

    fn send(&self, number: u64, kind: u8, bytes: &[u8]) {
        let length = (bytes.len() as u32).to_be_bytes();
        let frame = [&number.to_be_bytes()[..], &[kind], &length, bytes].concat();
        // It is full only if the other side has stopped reading.
        if self.0.outbox.try_send(frame).is_err() {
            self.0.ended.cancel();
        }
    }

    async fn read(
        &self,
        input: impl AsyncRead + Unpin,
        arrivals: mpsc::Sender<Channel>,
    ) -> io::Result<()> {
        let mut input = BufReader::with_capacity(MAX_FRAME_BYTES, input);
        loop {
            let number = match input.read_u64().await {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                number => number?,
            };
            let (kind, length) = (input.read_u8().await?, input.read_u32().await? as usize);
            if length > MAX_FRAME_BYTES {
                return Err(broken("a frame is too long"));
            }
            let mut bytes = vec![0; length];
            input.read_exact(&mut bytes).await?;
            // A channel that nobody takes is dropped, and so closed.
            if let Some(channel) = self.take(number, kind, bytes)? {
                let _ = arrivals.try_send(channel);
            }
        }
    }

    fn take(&self, number: u64, kind: u8, bytes: Vec<u8>) -> io::Result<Option<Channel>> {
        let mut table = self.table();
        match (kind, table.channels.get(&number)) {
            (OPEN, None) if number & 1 != self.0.end => match self.add(&mut table, number) {
                Ok(channel) => return Ok(Some(channel)),
                Err(_) => self.send(number, CLOSE, &[]),
            },
            (DATA, Some(entry)) => {
                if let Err(mpsc::error::TrySendError::Full(_)) = entry.inbox.try_send(bytes) {
                    return Err(broken("a channel's window was overrun"));
                }
            }
            (CREDIT, Some(entry)) if entry.credit.available_permits() < WINDOW => {
                entry.credit.add_permits(WINDOW / 2);
            }
            (CLOSE, Some(_)) => drop(table.channels.remove(&number)),
            // This side closed the channel while the frame was on its way.
            (DATA | CREDIT | CLOSE, None) => {}
            _ => return Err(broken("a frame makes no sense")),
        }
        Ok(None)
    }
}

/// Writes all that is waiting at once, as each write is relayed by the engine's programs.
async fn write(
    mut output: impl AsyncWrite + Unpin,
    mut unsent: mpsc::Receiver<Vec<u8>>,
) -> io::Result<()> {
    let mut frames = Vec::new();
    while unsent.recv_many(&mut frames, WINDOW).await > 0 {
        output.write_all(&frames.concat()).await?;
        output.flush().await?;
        frames.clear();
    }
    Ok(())
}

pub(crate) fn broken(problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}
