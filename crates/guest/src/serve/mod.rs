//! Answers Fleet's requests, until the connection closes or the lease runs out.

mod confinement;
mod folders;
mod program;

use std::{
    io,
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::Arc,
};

use fleet_policy::{Places, Policy};
use fleet_process::Environment;
use fleet_protocol::ToolOutput;
use fleet_shell::Shell;
use fleet_tools::{ToolContext, Toolbox, Workspace, resolve_path};
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, unix::pipe},
    sync::mpsc,
    task::JoinSet,
    time::timeout,
};

use self::folders::Folders;
use crate::{
    Aftermath, Call, Channel, Connection, End, Extent, Greeting, HookEnd, LEASE, PROXY_ADDRESS,
    Request, Resolved, SCRATCH, VERSION,
    tree::{Stamp, held_files},
};

/// The tools that run in a container.
pub fn toolbox(environment: Environment) -> Toolbox {
    let shell = Shell::new(environment, Path::new(SCRATCH).join("fleet-output")).with_spare();
    let files = Toolbox::built_in().with_editing().retain(|tool| tool.name != "TodoWrite");
    shell.tools().into_iter().fold(files, Toolbox::with)
}

/// Serves the connection on this process's standard input and output.
pub async fn serve() -> io::Result<()> {
    // The standard library's own handles would write a line at a time.
    let (input, output) =
        (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    let pipes = (
        pipe::Receiver::from_owned_fd(input.try_clone()?),
        pipe::Sender::from_owned_fd(output.try_clone()?),
    );
    match pipes {
        (Ok(input), Ok(output)) => serve_on(input, output).await,
        // Some engines give sockets. Files are slower, as each read and write goes through a thread.
        (other_input, other_output) => {
            let input = other_input.and_then(pipe::Receiver::into_blocking_fd).unwrap_or(input);
            let output = other_output.and_then(pipe::Sender::into_blocking_fd).unwrap_or(output);
            serve_on(File::from_std(input.into()), File::from_std(output.into())).await
        }
    }
}

async fn serve_on(
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (connection, requests, carry) = Connection::new(End::Guest, input, output);
    tokio::select! {
        carried = carry => carried,
        answered = answer_all(connection, requests) => answered,
    }
}

async fn answer_all(
    connection: Connection,
    mut requests: mpsc::Receiver<Channel>,
) -> io::Result<()> {
    let (mut server, mut tasks) = (None::<Arc<Server>>, JoinSet::new());
    while let Some(mut channel) = timeout(LEASE, requests.recv()).await? {
        while tasks.try_join_next().is_some() {}
        if let Some(server) = server.clone() {
            tasks.spawn(async move { server.answer(channel).await });
            continue;
        }
        let greeting = channel.receiver.receive().await?;
        let started = Server::start(greeting, &connection, &mut tasks).await;
        channel.sender.send(&started.as_ref().map(drop).map_err(ToString::to_string)).await?;
        server = started.ok().map(Arc::new);
    }
    Ok(())
}

struct Server {
    root: PathBuf,
    /// The root is a mount point, so it stays the same folder. The second obeys ignore files.
    workspaces: [Workspace; 2],
    environment: Environment,
    toolbox: Toolbox,
    folders: Folders,
}

impl Server {
    async fn start(
        Greeting { version, root, variables, has_proxy }: Greeting,
        connection: &Connection,
        tasks: &mut JoinSet<io::Result<()>>,
    ) -> io::Result<Self> {
        if version != VERSION {
            let problem =
                format!("fleet-guest is {VERSION} and Fleet is {version}; reinstall both");
            return Err(io::Error::other(problem));
        }
        confinement::check()?;
        if !Path::new("/bin/sh").exists() {
            return Err(io::Error::other("the image has no /bin/sh"));
        }
        // The image's own home folder is read-only.
        let home = format!("{SCRATCH}/.home");
        std::fs::create_dir_all(&home)?;
        let environment =
            Environment::new(std::env::vars_os()).with([("HOME".to_owned(), home)]).with(variables);
        if has_proxy {
            tasks.spawn(relay_all(TcpListener::bind(PROXY_ADDRESS).await?, connection.clone()));
        }
        let toolbox = toolbox(environment.clone());
        let workspaces = [Workspace::open(&root, false)?, Workspace::open(&root, true)?];
        Ok(Self { root, workspaces, environment, toolbox, folders: Folders::default() })
    }

    async fn answer(&self, mut channel: Channel) -> io::Result<()> {
        let (request, sender) = (channel.receiver.receive().await?, channel.sender.clone());
        let work = async {
            match request {
                Request::Renew => sender.send(&()).await,
                Request::Resolve(paths) => {
                    sender.send(&Vec::from_iter(paths.iter().map(resolve))).await
                }
                Request::Call(call) => {
                    let is_command = call.tool == "Bash";
                    let output = self.call(*call).await.unwrap_or_else(ToolOutput::failed);
                    let aftermath =
                        || Aftermath { held: held_files(), still: self.folders.still() };
                    sender.send(&(output, is_command.then(aftermath))).await
                }
                Request::Write(call, folder, file) => {
                    sender.send(&self.call(*call).await.unwrap_or_else(ToolOutput::failed)).await?;
                    self.folders
                        .send_changes(folder, Extent::Only(file), Vec::new(), channel.sender)
                        .await
                }
                Request::Release(agent) => {
                    self.toolbox.release(&agent);
                    sender.send(&()).await
                }
                Request::Hook(command, input) => {
                    sender.send(&self.hook(&command, &input).await).await
                }
                Request::Run(program) => {
                    program::run(program, &self.root, &self.environment, channel).await
                }
                Request::Adopt(folder) => {
                    self.folders.adopt(folder, channel.receiver.receive_list().await?)?;
                    sender.send(&()).await
                }
                Request::Push(folder) => {
                    let taken = self.folders.take_changes(folder, channel.receiver).await;
                    sender.send(&taken.map_err(|error| error.to_string())).await
                }
                Request::Pull(folder, extent, held) => {
                    self.folders.send_changes(folder, extent, held, channel.sender).await
                }
            }
        };
        tokio::select! {
            done = Box::pin(work) => done,
            () = sender.closed() => Ok(()),
        }
    }

    async fn call(&self, call: Call) -> Result<ToolOutput, String> {
        let grants: Vec<_> = call.grants.into_iter().map(PathBuf::from).collect();
        let mut workspace =
            self.workspaces[usize::from(call.honour_ignore_files)].with_directories(&grants);
        if let Some((permissions, home)) = call.hiding {
            let policy = Policy::compile(&permissions, Places { root: self.root.clone(), home })
                .map_err(|error| error.to_string())?;
            workspace = workspace.hiding(Arc::new(move |path| policy.hides(path)));
        }
        let context = ToolContext { agent: call.agent, workspace, memory: call.memory };
        Ok(self.toolbox.run(&call.tool, call.input, &context).await)
    }

    async fn hook(&self, command: &str, input: &serde_json::Value) -> Result<HookEnd, String> {
        let ran = fleet_shell::run_hook(command, input, &self.root, &self.environment).await;
        ran.map(|ran| (ran.exit_code, ran.stdout, ran.stderr)).map_err(|error| error.to_string())
    }
}

fn resolve(path: &std::ffi::OsString) -> Resolved {
    let path = resolve_path(Path::new(path));
    let file = path.metadata().ok().map(cap_std::fs::Metadata::from_just_metadata);
    let (is_folder, size) = file.as_ref().map_or((false, 0), |file| (file.is_dir(), file.len()));
    let stamp = file.and_then(|file| Stamp::of(&file, Stamp::horizon()));
    Resolved { path: path.into(), is_folder, size, stamp }
}

/// Hands each connection to Fleet, which is the proxy. Nothing is decided here.
async fn relay_all(listener: TcpListener, connection: Connection) -> io::Result<()> {
    let mut relays = JoinSet::new();
    loop {
        let (socket, _) = listener.accept().await?;
        while relays.try_join_next().is_some() {}
        if let Ok(channel) = connection.open() {
            relays.spawn(channel.relay(socket));
        }
    }
}
