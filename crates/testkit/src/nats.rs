//! Real NATS servers on loopback, which `make test` installs.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tempfile::TempDir;

/// One server with JetStream. Dropping it kills it.
pub struct NatsServer {
    process: Child,
    port: u16,
    folder: TempDir,
}

/// A program that `make test` has put in the target folder.
pub fn service(name: &str) -> PathBuf {
    let test = std::env::current_exe().expect("a test knows its own path");
    let found = test
        .ancestors()
        .map(|folder| folder.join("services").join(name))
        .find(|program| program.exists());
    found.unwrap_or_else(|| panic!("{name} is missing: run the tests with `make test`"))
}

/// A port of loopback that nobody has. It is below those that the kernel hands out, or a connection could take it while
/// its server starts or restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        10_000 + (std::process::id() % 80 * 250 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 22_000
    };
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    std::iter::repeat_with(|| next() as u16)
        .take(22_000)
        .find(is_free)
        .expect("loopback has a free port")
}

impl NatsServer {
    /// Starts a server, with these further lines in its configuration.
    pub fn start(configuration: &str) -> Self {
        let (folder, port) = (TempDir::new().expect("a temporary folder"), free_port());
        let usual = format!(
            "listen: 127.0.0.1:{port}\nserver_name: n{port}\njetstream {{ store_dir: {:?} }}\n",
            folder.path()
        );
        fs::write(folder.path().join("nats.conf"), usual + configuration)
            .expect("the folder is writable");
        Self { process: Self::spawn(&folder, port), port, folder }
    }

    /// Starts three servers that form a cluster. It takes a few seconds more to elect its leader.
    pub fn cluster() -> [Self; 3] {
        let ports = [(); 3].map(|()| free_port());
        let routes = ports.map(|port| format!("nats://127.0.0.1:{port}")).join(", ");
        ports.map(|port| {
            Self::start(&format!(
                "cluster {{ name: test, listen: 127.0.0.1:{port}, routes: [{routes}] }}"
            ))
        })
    }

    fn spawn(folder: &TempDir, port: u16) -> Child {
        let mut command = Command::new(service("nats-server"));
        command
            .env_clear()
            // After a fault, 2.9 can write a consumer's files to its working folder.
            .current_dir(folder)
            .arg("--config")
            .arg(folder.path().join("nats.conf"))
            .stdin(Stdio::null())
            .stderr(Stdio::null());
        let (mut process, deadline) = (
            command.spawn().expect("nats-server starts"),
            Instant::now() + Duration::from_secs(60),
        );
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(
                Instant::now() < deadline && matches!(process.try_wait(), Ok(None)),
                "nats-server did not come up"
            );
            std::thread::sleep(Duration::from_millis(5));
        }
        process
    }

    /// Its process's id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The folder that holds all that it stores.
    pub fn folder(&self) -> PathBuf {
        self.folder.path().to_owned()
    }

    /// Its address.
    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// The answer of JetStream's API to a request with no body, if one comes within a second.
    pub fn ask(&self, subject: &str) -> Option<Value> {
        let mut connection = TcpStream::connect(("127.0.0.1", self.port)).ok()?;
        connection.set_read_timeout(Some(Duration::from_secs(1))).ok()?;
        let request = format!(
            "CONNECT {{\"verbose\":false}}\r\nSUB answer 1\r\nPUB $JS.API.{subject} answer 0\r\n\r\n"
        );
        connection.write_all(request.as_bytes()).ok()?;
        let mut lines = BufReader::new(connection).lines().map_while(Result::ok);
        serde_json::from_str(&lines.find(|line| line.starts_with('{'))?).ok()
    }

    /// Waits until the queue holds so many tickets, and loses them, as a cluster can after faults.
    pub fn lose_tickets(&self, count: usize) {
        crate::eventually("the tickets are stored", || {
            (self.ask("STREAM.INFO.fleet_tickets")?["state"]["messages"] == count).then_some(())
        });
        crate::eventually("they are lost", || self.ask("STREAM.PURGE.fleet_tickets"));
    }

    /// Stops it without closing its connections, as a partition would, or lets it go on.
    pub fn set_frozen(&self, frozen: bool) {
        let process = Pid::from_raw(self.process.id().cast_signed());
        kill(process, if frozen { Signal::SIGSTOP } else { Signal::SIGCONT })
            .expect("the server is running");
    }

    /// Kills it as `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Kills it, and starts it again on the same files.
    pub fn restart(&mut self) {
        self.kill();
        self.process = Self::spawn(&self.folder, self.port);
    }
}

impl Drop for NatsServer {
    fn drop(&mut self) {
        self.kill();
    }
}
