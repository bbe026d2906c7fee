//! The repository in a sandbox: recent commits go in, and new ones come back on refs of their own.
//!
//! The user's `.git` is never copied, as its settings may hold credentials. Nothing but checked objects comes back.

use std::{collections::BTreeMap, fs, io, io::Write, path::Path, time::Duration};

use fleet_guest::{Program, Request, Resolved, tree::MAX_FILE_BYTES};
use tempfile::TempDir;
use tokio::{io::AsyncReadExt, time::timeout};
use uuid::Uuid;

use crate::{
    container::Container,
    git::{Git, Survey},
};

const DEPTH: &str = "--depth=100";
const BRANCHES: [&str; 3] = [
    "+refs/heads/*:refs/heads/*",
    "+refs/remotes/*/main:refs/remotes/*/main",
    "+refs/remotes/*/master:refs/remotes/*/master",
];
/// The agent can make its git hang, and no change comes back meanwhile.
const GIT_TIMEOUT: Duration = Duration::from_secs(60);
/// The most branches that come back from one copy.
const MAX_BRANCHES: usize = 64;

pub(crate) struct History {
    git: Git,
    /// Commits that both sides have.
    shared: Vec<String>,
    prefix: String,
    returned: BTreeMap<String, String>,
    /// The size of HEAD's log at the last look. It grows with each commit.
    log_size: u64,
    /// How many more bytes of packs may come back.
    room: u64,
}

impl History {
    /// Makes a `.git` folder for a container, under `scratch`.
    pub(crate) async fn prepare(
        git: &Git,
        survey: &Survey,
        scratch: &Path,
        room: u64,
    ) -> io::Result<(Self, TempDir)> {
        fs::create_dir_all(scratch)?;
        let folder = TempDir::new_in(scratch)?;
        let copy = git.at(folder.path()).with("GIT_DIR", ".");
        let format = format!("--object-format={}", survey.object_format);
        let init = ["init", "--quiet", "--bare", "--template=", &format];
        let (made, head, branch) = tokio::join!(
            copy.text(&init),
            git.text(&["rev-parse", "--verify", "HEAD"]),
            git.text(&["symbolic-ref", "HEAD"]),
        );
        made?;
        let mut shared = Vec::new();
        if let Ok(head) = &head {
            let source = survey.top.to_string_lossy();
            let fetch = [
                "fetch",
                "--quiet",
                "--keep",
                "--no-tags",
                "--update-shallow",
                DEPTH,
                &source,
                "HEAD",
            ];
            copy.text(&[&fetch[..], &BRANCHES].concat()).await?;
            let tips = ["for-each-ref", "--format=%(objectname)"];
            let (tips, _) = tokio::try_join!(copy.text(&tips), async {
                copy.text(&["read-tree", head]).await
            })?;
            shared.extend(tips.lines().chain([head.as_str()]).map(str::to_owned));
        }
        fs::write(
            folder.path().join("HEAD"),
            branch.map(|it| format!("ref: {it}")).or(head)? + "\n",
        )?;
        let mut settings = fs::File::options().append(true).open(folder.path().join("config"))?;
        settings.write_all(settings_for(survey).as_bytes())?;
        let prefix = format!("refs/fleet/{:.12}", Uuid::new_v4().simple().to_string());
        let returned = BTreeMap::new();
        Ok((Self { git: git.clone(), shared, prefix, returned, log_size: 0, room }, folder))
    }

    /// Brings new commits back, and names each ref that it has made for them.
    pub(crate) async fn bring_back(
        &mut self,
        from: &Container,
        root: &Path,
    ) -> io::Result<Vec<String>> {
        let log = Request::Resolve(vec![root.join(".git/logs/HEAD").into()]);
        let log: Vec<Resolved> = from.ask(&log).await.map_err(io::Error::other)?;
        let size = log.first().map_or(0, |log| log.size);
        if std::mem::replace(&mut self.log_size, size) == size || size == 0 {
            return Ok(Vec::new());
        }
        let listed = git_in(from, &["show-ref", "--head", "--heads"], "").await?;
        let moved = self.moved(&String::from_utf8_lossy(&listed))?;
        if moved.is_empty() {
            return Ok(Vec::new());
        }
        let wanted = moved.values().map(|tip| format!("{tip}\n"));
        let had = self.shared.iter().chain(self.returned.values()).map(|tip| format!("^{tip}\n"));
        let revisions: String = wanted.chain(had).collect();
        let pack =
            git_in(from, &["pack-objects", "--quiet", "--revs", "--stdout"], &revisions).await?;
        self.room = self.room.checked_sub(pack.len() as u64).ok_or(io::ErrorKind::QuotaExceeded)?;
        self.git.run(&["index-pack", "--strict", "--stdin"], &pack).await?;
        let mut notes = Vec::new();
        for (branch, tip) in moved {
            let name = format!("{}/{branch}", self.prefix);
            self.git.text(&["update-ref", &name, &format!("{tip}^{{commit}}")]).await?;
            if self.returned.insert(branch, tip).is_none() {
                notes.push(format!("Outside the sandbox, the new commits are on {name}."));
            }
        }
        Ok(notes)
    }

    /// The branches that have new commits, and HEAD if it is on none.
    fn moved(&self, listed: &str) -> io::Result<BTreeMap<String, String>> {
        let refs: Vec<_> = listed.lines().filter_map(|line| line.split_once(' ')).collect();
        let mut moved = BTreeMap::new();
        for (tip, name) in &refs {
            let branch = name.strip_prefix("refs/heads/").unwrap_or("HEAD");
            let is_old = self.shared.iter().any(|old| old == tip)
                || self.returned.get(branch).is_some_and(|old| old == tip)
                || *name == "HEAD" && refs.iter().any(|other| other.0 == *tip && other.1 != "HEAD");
            if !is_old && tip.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                moved.insert(branch.to_owned(), (*tip).to_owned());
            }
            let added = moved.keys().filter(|branch| !self.returned.contains_key(*branch));
            if self.returned.len() + added.count() > MAX_BRANCHES {
                return Err(io::Error::other(format!(
                    "they are on more than {MAX_BRANCHES} branches"
                )));
            }
        }
        Ok(moved)
    }
}

fn settings_for(survey: &Survey) -> String {
    let quoted = |key: &str, default: &str| {
        let found = survey.settings.iter().rev().find(|(name, _)| name == key);
        let value = found.map_or(default, |(_, value)| value);
        format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', " "))
    };
    let (name, email) = (quoted("user.name", "Fleet"), quoted("user.email", "fleet@localhost"));
    format!(
        "[core]\nbare = false\nlogAllRefUpdates = true\n[user]\nname = {name}\nemail = {email}\n"
    )
}

async fn git_in(container: &Container, arguments: &[&str], input: &str) -> io::Result<Vec<u8>> {
    let arguments = arguments.iter().map(|word| (*word).to_owned()).collect();
    let program = Program { command: "git".to_owned(), arguments, ..Program::default() };
    let (its_output, output) = tokio::io::duplex(64 << 10);
    let collect = async move {
        let mut bytes = Vec::new();
        match output.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).await? as u64 {
            ..=MAX_FILE_BYTES => Ok(bytes),
            _ => Err(io::ErrorKind::FileTooLarge.into()),
        }
    };
    let ran = async {
        tokio::try_join!(collect, container.run(program, input.as_bytes(), its_output, &|_| ()))
    };
    Ok(timeout(GIT_TIMEOUT, ran).await??.0)
}
