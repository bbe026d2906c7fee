//! A real Gitea on loopback, which `make test` installs.

mod pull;

use std::{
    fs,
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

use super::{
    Call,
    repository::{isolated, output_of},
};
use crate::nats::{free_port, service};

const NOBODY: u32 = 65_534;

/// A server with three users: the repositories' `owner`, an `outsider` and the `reviewer`. Dropping it kills it.
pub struct GiteaServer {
    process: Child,
    users: Users,
    _folder: TempDir,
}

#[derive(Clone)]
struct Users {
    owner: User,
    outsider: User,
    reviewer: User,
}

#[derive(Clone)]
struct User {
    port: u16,
    token: String,
}

impl User {
    fn try_ask(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let headers = [
            ("authorization".to_owned(), format!("token {}", self.token)),
            ("content-type".to_owned(), "application/json".to_owned()),
        ];
        let (method, target) = (method.to_owned(), format!("/api/v1/{path}"));
        let call = Call { method, target, headers: headers.into(), body: body.to_string().into() };
        match call.send_to(self.port) {
            Ok(answer) if answer.status < 300 => {
                Ok(serde_json::from_slice(&answer.body).unwrap_or_default())
            }
            Ok(answer) => {
                Err(format!("{}: {}", answer.status, String::from_utf8_lossy(&answer.body)))
            }
            Err(error) => Err(error.to_string()),
        }
    }

    fn ask(&self, method: &str, path: &str, body: Value) -> Value {
        self.try_ask(method, path, &body).unwrap_or_else(|cause| panic!("{method} {path}: {cause}"))
    }

    fn get(&self, path: &str) -> Value {
        self.ask("GET", path, Value::Null)
    }
}

fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl GiteaServer {
    /// Starts it, as `nobody` if this is root, whom Gitea refuses.
    pub fn start() -> Self {
        let (folder, port) = (TempDir::new().expect("a temporary folder"), free_port());
        let (home, installed) = (folder.path(), service("gitea").canonicalize().expect("gitea"));
        let configuration = format!(
            "[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL=http://127.0.0.1:{port}/\n\
             DISABLE_SSH=true\nOFFLINE_MODE=true\n[database]\nDB_TYPE=sqlite3\nSQLITE_JOURNAL_MODE=WAL\n\
             SQLITE_TIMEOUT=60000\n[security]\nINSTALL_LOCK=true\nPASSWORD_HASH_ALGO=pbkdf2_v1\n\
             [cron]\nENABLED=false\n[cron.update_checker]\nENABLED=false\n[actions]\nENABLED=false\n\
             [oauth2]\nENABLED=false\n[indexer]\nISSUE_INDEXER_TYPE=db\n[api]\nMAX_RESPONSE_ITEMS=2\n\
             [webhook]\nALLOWED_HOST_LIST=loopback\nDELIVER_TIMEOUT=60\n"
        );
        // The target folder may be closed to that user.
        let (program, settings) = (home.join("gitea"), home.join("app.ini"));
        (fs::hard_link(&installed, &program).or_else(|_| fs::copy(&installed, &program).map(drop)))
            .and_then(|()| fs::write(&settings, configuration))
            .expect("the folder is writable");
        let is_root = home.metadata().expect("it exists").uid() == 0;
        for path in [home, &settings].into_iter().filter(|_| is_root) {
            chown(path, Some(NOBODY), Some(NOBODY)).expect("root may give files away");
        }
        let gitea = |arguments: &str| -> Command {
            let mut command = isolated(&program, home);
            command.arg("--work-path").arg(home).arg("--config").arg(&settings);
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.env("USER", "gitea").args(arguments.split(' ')).stdin(Stdio::null());
            command
        };
        output_of(&mut gitea("migrate"));
        let [owner, outsider, reviewer] = ["owner", "outsider", "reviewer"].map(|name| {
            // The reviewer has just the scopes that the set-up page names.
            let scopes =
                if name == "reviewer" { "write:repository,write:issue,read:user" } else { "all" };
            let said = output_of(&mut gitea(&format!(
                "admin user create --username {name} --email {name}@example.test --random-password \
                 --must-change-password=false --access-token --access-token-scopes {scopes}"
            )));
            let token = said.lines().find(|line| line.starts_with("Access token"));
            User {
                port,
                token: token.and_then(|it| it.rsplit(' ').next()).expect("a token").into(),
            }
        });
        let process = gitea("web").stdout(Stdio::null()).spawn().expect("gitea starts");
        let server = Self { process, users: Users { owner, outsider, reviewer }, _folder: folder };
        wait_until("Gitea is up", || {
            server.users.owner.try_ask("GET", "user", &Value::Null).is_ok()
        });
        server
    }
}

impl Drop for GiteaServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
