//! One conversation on a connection: messages, or a stream of bytes, in each direction.

use std::{
    io::{self, Read, Write},
    sync::Arc,
};

use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    runtime::Handle,
    sync::mpsc,
};

use crate::connection::{CREDIT, DATA, MAX_FRAME_BYTES, Port, WINDOW, broken};

/// The longest message. It has room for the largest file that Write takes.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// So many paths fit a message, however long each is.
const ITEMS_PER_MESSAGE: usize = 2_000;

/// One conversation. Dropping both halves closes it, which cancels the work on the other side.
pub struct Channel {
    /// To the other side.
    pub sender: Sender,
    /// From the other side.
    pub receiver: Receiver,
}

/// Writes to a channel.
#[derive(Clone)]
pub struct Sender(Arc<Port>);

/// Reads from a channel.
pub struct Receiver {
    port: Arc<Port>,
    frames: mpsc::Receiver<Vec<u8>>,
    taken: usize,
}

impl Channel {
    pub(crate) fn new(port: Port, frames: mpsc::Receiver<Vec<u8>>) -> Self {
        let port = Arc::new(port);
        Self { sender: Sender(port.clone()), receiver: Receiver { port, frames, taken: 0 } }
    }

    /// Carries bytes between this and a socket until both directions have ended.
    pub async fn relay(mut self, socket: impl AsyncRead + AsyncWrite) -> io::Result<()> {
        let (input, output) = tokio::io::split(socket);
        tokio::try_join!(self.sender.pour(input), self.receiver.drain(output)).map(drop)
    }
}

impl Sender {
    /// Sends a message, as JSON. Its last frame is the first that is not full.
    pub async fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let bytes = serde_json::to_vec(message)?;
        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(too_long());
        }
        self.bytes(&bytes).await?;
        if bytes.len().is_multiple_of(MAX_FRAME_BYTES) { self.finish().await } else { Ok(()) }
    }

    /// Sends a list that may be too long for one message. An empty message ends it.
    pub async fn send_list<T: Serialize>(&self, items: &[T]) -> io::Result<()> {
        for part in items.chunks(ITEMS_PER_MESSAGE) {
            self.send(&part).await?;
        }
        self.send(&[(); 0]).await
    }

    /// Sends part of a stream.
    pub async fn bytes(&self, bytes: &[u8]) -> io::Result<()> {
        for frame in bytes.chunks(MAX_FRAME_BYTES) {
            self.frame(frame).await?;
        }
        Ok(())
    }

    /// Ends a stream.
    pub async fn finish(&self) -> io::Result<()> {
        self.frame(&[]).await
    }

    /// Sends all of `input` as a stream.
    pub async fn pour(&self, mut input: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut buffer = vec![0; MAX_FRAME_BYTES];
        loop {
            let length = tokio::select! {
                length = input.read(&mut buffer) => length?,
                () = self.closed() => return Ok(()),
            };
            if length == 0 {
                return self.finish().await;
            }
            self.frame(&buffer[..length]).await?;
        }
    }

    /// Completes once the other side has closed the channel.
    pub async fn closed(&self) {
        self.0.closed.cancelled().await;
    }

    /// This half for blocking code, on a thread of the runtime's pool.
    pub fn blocking(self) -> io::BufWriter<Sink> {
        io::BufWriter::with_capacity(MAX_FRAME_BYTES, Sink(self, Handle::current()))
    }

    async fn frame(&self, bytes: &[u8]) -> io::Result<()> {
        self.0.credit.acquire().await.map_err(|_| io::ErrorKind::BrokenPipe)?.forget();
        self.0.send(DATA, bytes);
        Ok(())
    }
}

impl Receiver {
    /// The next message.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut bytes = Vec::new();
        loop {
            let frame = self.frame().await?;
            bytes.extend_from_slice(&frame);
            if bytes.len() > MAX_MESSAGE_BYTES {
                return Err(too_long());
            }
            if frame.len() < MAX_FRAME_BYTES {
                return Ok(serde_json::from_slice(&bytes)?);
            }
        }
    }

    /// All of a [list](Sender::send_list). It has no limit, so the other side must be trusted.
    pub async fn receive_list<T: DeserializeOwned>(&mut self) -> io::Result<Vec<T>> {
        let mut items = Vec::new();
        loop {
            let part: Vec<T> = self.receive().await?;
            if part.is_empty() {
                return Ok(items);
            }
            items.extend(part);
        }
    }

    /// The next part of a stream, which is empty at its end.
    pub async fn frame(&mut self) -> io::Result<Vec<u8>> {
        let frame = self.frames.recv().await.ok_or(io::ErrorKind::BrokenPipe)?;
        self.taken += 1;
        if self.taken.is_multiple_of(WINDOW / 2) {
            self.port.send(CREDIT, &[]);
        }
        Ok(frame)
    }

    /// Writes all of a stream to `output`, and shuts that down.
    pub async fn drain(&mut self, mut output: impl AsyncWrite + Unpin) -> io::Result<()> {
        loop {
            let frame = self.frame().await?;
            if frame.is_empty() {
                return output.shutdown().await;
            }
            output.write_all(&frame).await?;
        }
    }

    /// This half for blocking code, on a thread of the runtime's pool.
    pub fn blocking(self) -> Source {
        Source { receiver: self, runtime: Handle::current(), frame: io::Cursor::default() }
    }
}

/// A [`Sender`] that blocks.
pub struct Sink(Sender, Handle);

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.block_on(self.0.bytes(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A [`Receiver`] that blocks.
pub struct Source {
    receiver: Receiver,
    runtime: Handle,
    frame: io::Cursor<Vec<u8>>,
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.frame.position() == self.frame.get_ref().len() as u64 {
            self.frame = io::Cursor::new(self.runtime.block_on(self.receiver.frame())?);
        }
        Read::read(&mut self.frame, buffer)
    }
}

fn too_long() -> io::Error {
    broken(&format!("a message is over {} MiB", MAX_MESSAGE_BYTES >> 20))
}
