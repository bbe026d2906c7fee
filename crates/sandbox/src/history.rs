//! The repository in a sandbox: recent commits go in, and new ones come back on refs of their own.
//!
//! The user's `.git` is never copied, as its settings may hold credentials. Nothing but checked objects comes back.

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    io::Write,
    path::Path,
    time::Duration,
};

use fleet_guest::{
    Program, Request, Resolved,
    tree::{MAX_FILE_BYTES, Stamp},
};
use fleet_protocol::AgentId;
use tempfile::TempDir;
use tokio::{io::AsyncReadExt, time::timeout};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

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
/// The most refs that come back from one copy.
const MAX_REFS: usize = 256;
/// The most refs that a reminder names.
const MAX_NAMED: usize = 10;
const HEAD_LOG: &str = ".git/logs/HEAD";
const STASH_LOG: &str = ".git/logs/refs/stash";
/// What the name of a stash's ref starts with.
const STASH: &str = "stash-";

pub(crate) struct History {
    git: Git,
    /// Commits that both sides have.
    shared: Vec<String>,
    prefix: String,
    /// The refs that came back from the same agent's earlier copies, newest first.
    earlier: Vec<String>,
    returned: BTreeMap<String, String>,
    /// The size of HEAD's log at the last look. It grows with each commit.
    log_size: u64,
    /// The log of stashes, when they last came back.
    stash_stamp: Option<Stamp>,
    /// How many more bytes of packs may come back.
    room: u64,
}

impl History {
    /// Makes a `.git` folder for a container, under `scratch`.
    pub(crate) async fn prepare(
        git: &Git,
        survey: &Survey,
        owner: &AgentId,
        scratch: &Path,
        room: u64,
    ) -> io::Result<(Self, TempDir)> {
        fs::create_dir_all(scratch)?;
        let folder = TempDir::new_in(scratch)?;
        let copy = git.at(folder.path()).with("GIT_DIR", ".");
        let format = format!("--object-format={}", survey.object_format);
        let init = ["init", "--quiet", "--bare", "--template=", &format];
        // The names tell whose the refs are, so that they are found again on any machine that has the repository.
        let family = format!("refs/fleet/{:08x}", xxh3_64(owner.as_str().as_bytes()) >> 32);
        let pattern = format!("{family}-*/**");
        let listing = ["for-each-ref", "--sort=-committerdate", "--format=%(refname)", &pattern];
        let (made, head, branch, earlier) = tokio::join!(
            copy.text(&init),
            git.text(&["rev-parse", "--verify", "HEAD"]),
            git.text(&["symbolic-ref", "HEAD"]),
            git.text(&listing),
        );
        made?;
        let earlier = Vec::from_iter(earlier?.lines().map(str::to_owned));
        let mut shared = Vec::from_iter(head.as_ref().ok().cloned());
        if head.is_ok() || !earlier.is_empty() {
            let (source, own) = (survey.top.to_string_lossy(), format!("+{family}-*:{family}-*"));
            let mut fetch = vec![
                "fetch",
                "--quiet",
                "--keep",
                "--no-tags",
                "--update-shallow",
                DEPTH,
                &source,
                &own,
            ];
            fetch.extend(head.is_ok().then_some("HEAD").into_iter().chain(BRANCHES));
            copy.text(&fetch).await?;
            let tips = ["for-each-ref", "--format=%(objectname)"];
            let index = ["read-tree", head.as_deref().unwrap_or("--empty")];
            let (tips, _) = tokio::try_join!(copy.text(&tips), copy.text(&index))?;
            shared.extend(tips.lines().map(str::to_owned));
        }
        fs::write(
            folder.path().join("HEAD"),
            branch.map(|it| format!("ref: {it}")).or(head)? + "\n",
        )?;
        let mut settings = fs::File::options().append(true).open(folder.path().join("config"))?;
        settings.write_all(settings_for(survey).as_bytes())?;
        let prefix = format!("{family}-{:.8}", Uuid::new_v4().simple().to_string());
        let returned = BTreeMap::new();
        Ok((
            Self {
                git: git.clone(),
                shared,
                prefix,
                earlier,
                returned,
                log_size: 0,
                stash_stamp: None,
                room,
            },
            folder,
        ))
    }

    /// Tells an agent that has committed before where those commits are now.
    pub(crate) fn reminder(&self) -> Option<String> {
        let named = self.earlier[..self.earlier.len().min(MAX_NAMED)].join(", ");
        (!named.is_empty()).then(|| format!(
            "The sandbox's repository was made anew from the one outside, so it lacks the branches and stashes that \
             were made in the sandbox, and what was committed there may show as uncommitted. Those commits are on \
             these refs, newest first: {named}. `git reset REF` goes on from one and changes no file."
        ))
    }

    /// Brings new commits back, and names each ref that it has made for them.
    pub(crate) async fn bring_back(
        &mut self,
        from: &Container,
        root: &Path,
    ) -> io::Result<Vec<String>> {
        let logs = Request::Resolve([HEAD_LOG, STASH_LOG].map(|log| root.join(log).into()).into());
        let logs: Vec<Resolved> = from.ask(&logs).await.map_err(io::Error::other)?;
        let [size, stash_size] = [0, 1].map(|index| logs.get(index).map_or(0, |log| log.size));
        // One stash can take another's place and leave both sizes as they were.
        let stash_stamp = logs.get(1).and_then(|log| log.stamp);
        let has_same_stashes =
            stash_size == 0 || stash_stamp.is_some() && stash_stamp == self.stash_stamp;
        if (std::mem::replace(&mut self.log_size, size) == size || size == 0) && has_same_stashes {
            return Ok(Vec::new());
        }
        let notes = Box::pin(self.fetch(from, size, stash_size)).await;
        self.stash_stamp = stash_stamp.filter(|_| notes.is_ok());
        notes
    }

    /// The sizes are those of the two logs.
    async fn fetch(
        &mut self,
        from: &Container,
        size: u64,
        stash_size: u64,
    ) -> io::Result<Vec<String>> {
        let (listed, log, stashes) = tokio::try_join!(
            git_in(from, &["show-ref", "--head", "--heads"], ""),
            read_log(from, HEAD_LOG, size),
            read_log(from, STASH_LOG, stash_size),
        )?;
        let listed = String::from_utf8_lossy(&listed);
        let mut tips = tips_in(&listed);
        let left = self.left_behind(from, &log, &tips).await?;
        tips.extend(left.into_iter().map(|tip| (format!("detached-{tip:.12}"), tip)));
        let stashes = stashes.lines().filter_map(|line| line.split(' ').nth(1));
        tips.extend(stashes.map(|tip| (format!("{STASH}{tip:.12}"), tip)));
        let moved = self.moved(tips)?;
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
            // The log keeps a tip that an amend or a reset has replaced.
            self.git
                .text(&["update-ref", "--create-reflog", &name, &format!("{tip}^{{commit}}")])
                .await?;
            let note = if branch == format!("{STASH}{tip:.12}") {
                format!(
                    "Stashed changes leave the files outside the sandbox too. Unless the stash is popped, restore them \
                     there with `git stash apply {name}`."
                )
            } else {
                format!("Outside the sandbox, the new commits are on {name}.")
            };
            notes.extend(self.returned.insert(branch, tip).is_none().then_some(note));
        }
        Ok(notes)
    }

    /// The new commits at which HEAD was detached when it moved away, and that none of `tips` leads to.
    async fn left_behind<'a>(
        &self,
        from: &Container,
        log: &'a str,
        tips: &[(String, &str)],
    ) -> io::Result<Vec<&'a str>> {
        let was_detached = |line: &'a str| {
            let (old, message) = (line.split_once(' ')?.0, line.split_once('\t')?.1);
            message.strip_prefix("checkout: moving from ")?.starts_with(old).then_some(old)
        };
        let mut left = Vec::from_iter(log.lines().filter_map(was_detached));
        if !left.is_empty() {
            let kept =
                tips.iter().map(|(_, tip)| *tip).chain(self.shared.iter().map(String::as_str));
            let wanted = left.iter().map(|tip| format!("{tip}\n"));
            let revisions: String = wanted.chain(kept.map(|tip| format!("^{tip}\n"))).collect();
            let lost =
                git_in(from, &["rev-list", "--ignore-missing", "--stdin"], &revisions).await?;
            let lost: HashSet<_> = lost.split(|byte| *byte == b'\n').collect();
            left.retain(|tip| lost.contains(tip.as_bytes()));
        }
        Ok(left)
    }

    /// Those of these names and tips that have not come back yet.
    fn moved(&self, tips: Vec<(String, &str)>) -> io::Result<BTreeMap<String, String>> {
        let mut moved = BTreeMap::new();
        for (name, tip) in tips {
            let is_old = self.shared.iter().chain(self.returned.get(&name)).any(|old| old == tip);
            if !is_old && tip.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                moved.insert(name, tip.to_owned());
            }
            let added = moved.keys().filter(|name| !self.returned.contains_key(*name));
            if self.returned.len() + added.count() > MAX_REFS {
                return Err(io::Error::other(format!("they need more than {MAX_REFS} refs")));
            }
        }
        Ok(moved)
    }
}

/// The name and tip of each branch that `show-ref` listed, and of HEAD if it is on none.
fn tips_in(listed: &str) -> Vec<(String, &str)> {
    let refs: Vec<_> = listed.lines().filter_map(|line| line.split_once(' ')).collect();
    let is_on_a_branch = |tip: &str| refs.iter().any(|other| other.0 == tip && other.1 != "HEAD");
    let own = refs.iter().filter(|(tip, name)| *name != "HEAD" || !is_on_a_branch(tip));
    own.map(|(tip, name)| (name.strip_prefix("refs/heads/").unwrap_or("HEAD").to_owned(), *tip))
        .collect()
}

/// Git shows no log for a HEAD that has no commit, and never an entry's old value.
async fn read_log(container: &Container, path: &str, size: u64) -> io::Result<String> {
    if size == 0 {
        return Ok(String::new());
    }
    Ok(String::from_utf8_lossy(&run_in(container, "cat", &[path], "").await?).into_owned())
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
    run_in(container, "git", arguments, input).await
}

async fn run_in(
    container: &Container,
    command: &str,
    arguments: &[&str],
    input: &str,
) -> io::Result<Vec<u8>> {
    let arguments = arguments.iter().map(|word| (*word).to_owned()).collect();
    let program = Program { command: command.to_owned(), arguments, ..Program::default() };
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
    Ok(timeout(GIT_TIMEOUT, Box::pin(ran)).await??.0)
}
