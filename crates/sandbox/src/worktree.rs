//! A subagent's own copy of the workspace on this machine, whose changes become a patch.
//!
//! The folder `a` stays as the workspace was, and `b` takes the changes. Both outlast a crash.

use std::{
    fs,
    io::{self, BufReader, BufWriter, Read, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use fleet_guest::tree::{Selection, Tree};

use crate::{blocking, git::Git};

const PATCH: &str = "changes.patch";
/// Notes on the changes that the patch lacks, a line each.
const OMISSIONS: &str = "omissions";
/// The most of a patch that a report holds.
const MAX_QUOTED_BYTES: u64 = 20_000;

pub(crate) struct Worktree {
    place: PathBuf,
    /// Where the workspace is in both folders, and so what the patch's paths start with.
    prefix: PathBuf,
}

impl Worktree {
    /// Copies `source` into `place`, unless an earlier try has.
    pub(crate) async fn make(
        place: PathBuf,
        prefix: PathBuf,
        source: PathBuf,
        selection: Selection,
    ) -> io::Result<Self> {
        blocking(move || {
            let (a, b, draft) = (place.join("a"), place.join("b"), place.join("draft"));
            if !Self::is_at(&place) {
                for folder in [&b, &draft] {
                    let _ = fs::remove_dir_all(folder);
                    fs::DirBuilder::new()
                        .recursive(true)
                        .mode(0o700)
                        .create(folder.join(&prefix))?;
                }
                copy(&source, &b.join(&prefix), &selection)?;
                copy(&b.join(&prefix), &draft.join(&prefix), &selection)?;
                fs::rename(draft, a)?;
            }
            Ok(Self { place, prefix })
        })
        .await
    }

    /// Whether one was made at `place`. If it has been finished, its patch is still there.
    pub(crate) fn is_at(place: &Path) -> bool {
        place.join("a").exists() || place.join(PATCH).exists()
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.place.join("b").join(&self.prefix)
    }

    pub(crate) fn place(&self) -> &Path {
        &self.place
    }

    /// Keeps notes on changes that did not reach it, for the report.
    pub(crate) fn omit(&self, notes: &[String]) -> io::Result<()> {
        notes.iter().try_for_each(|note| {
            let mut file =
                fs::File::options().append(true).create(true).open(self.place.join(OMISSIONS))?;
            if file.metadata()?.len() < MAX_QUOTED_BYTES {
                writeln!(file, "{note}")
            } else {
                Ok(())
            }
        })
    }

    /// Writes the patch, and removes both folders unless the subagent may go on. If it reports again, so does this.
    pub(crate) async fn finish(&self, git: Git, is_done: bool) -> io::Result<PathBuf> {
        let (patch, draft) = (self.place.join(PATCH), self.place.join("draft.patch"));
        if !self.place.join("a").exists() {
            return Ok(patch);
        }
        // With no repository and no settings, nothing in the folders can name a program for git to run.
        let git = git.with("GIT_DIR", "/dev/null").with("GIT_CONFIG_GLOBAL", "/dev/null");
        let options = [
            "--no-index",
            "--binary",
            "--no-prefix",
            "--no-renames",
            "--no-ext-diff",
            "--no-textconv",
        ];
        let mut diff = git.with("GIT_CONFIG_NOSYSTEM", "1").command(&["diff"]);
        let ran = diff.args(options).args(["a", "b"]).stdout(fs::File::create(&draft)?).spawn()?;
        let ran = ran.wait_with_output().await?;
        if !matches!(ran.status.code(), Some(0 | 1)) {
            return Err(io::Error::other(format!("{:.300}", String::from_utf8_lossy(&ran.stderr))));
        }
        let place = self.place.clone();
        blocking(move || {
            fs::rename(draft, &patch)?;
            if is_done {
                fs::rename(place.join("a"), place.join("draft"))?;
                ["draft", "b"]
                    .iter()
                    .try_for_each(|folder| fs::remove_dir_all(place.join(folder)))?;
            }
            Ok(patch)
        })
        .await
    }
}

/// What a parent is told of the patch in `file`, which it finds at `shown`.
///
/// It names the workspace, as in a folder below that git would skip files without a word.
pub(crate) fn describe(file: &Path, shown: &Path, root: &Path) -> io::Result<String> {
    let mut patch = Vec::new();
    let size = fs::File::open(file)?.take(MAX_QUOTED_BYTES + 1).read_to_end(&mut patch)? as u64;
    let intro = format!(
        "The subagent worked on a copy, so its changes are not applied. To apply them, run this in {}: git apply {}",
        root.display(),
        shown.display()
    );
    let account = match size {
        0 => "The subagent worked on a copy, and has no patch to apply.".to_owned(),
        1..=MAX_QUOTED_BYTES => format!("{intro}\n\n{}", String::from_utf8_lossy(&patch)),
        _ => intro,
    };
    match fs::read_to_string(file.with_file_name(OMISSIONS)) {
        Ok(notes) => Ok(format!("{account}\n\nNotes on its other changes:\n{}", notes.trim_end())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(account),
        Err(error) => Err(error),
    }
}

fn copy(from: &Path, to: &Path, selection: &Selection) -> io::Result<()> {
    let (mut from, mut to, (input, output)) = (Tree::open(from)?, Tree::open(to)?, io::pipe()?);
    std::thread::scope(|scope| {
        // The reader hears of the writer's failure.
        scope.spawn(move || from.send_changes(selection, &mut BufWriter::new(output)));
        to.take_changes(&mut BufReader::new(input))
    })
}
