//! A watch finds all that a scan of everything would, and scans everything only when it must.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use fleet_guest::tree::{Selection, Tree, Watch, held_files};
use fleet_tools::{ToolContext, Workspace};
use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use crate::tree::carry;

const MAX_FOLDERS: usize = 100;
/// Reads first, after which the kernel does not notice the write.
const MAP: &str = "import mmap, sys
file = open(sys.argv[1], 'r+b'); pages = mmap.mmap(file.fileno(), 0); pages[0] += 1
for _ in sys.stdin: pages[0] += 1; print(flush=True)";

struct Watched {
    folder: TempDir,
    from: Tree,
    to: Tree,
    watch: Watch,
}

impl Watched {
    fn new() -> Self {
        let folder = TempDir::new_in("/dev/shm").unwrap();
        sh(
            folder.path(),
            "mkdir -p to from/src/deep from/build/deep; cd from; echo /build >.gitignore
             echo old | tee a b src/c src/deep/d build/e canary; ln canary ../canary
             find . -type f -exec touch -d yesterday {} +",
        );
        let [from, to] = ["from", "to"].map(|it| Tree::open(&folder.path().join(it)).unwrap());
        let watch = Watch::new(&folder.path().join("from"), MAX_FOLDERS);
        let mut watched = Self { folder, from, to, watch };
        watched.changes();
        watched
    }

    fn root(&self) -> PathBuf {
        self.folder.path().join("from")
    }

    fn changes(&mut self) -> String {
        carry(&mut self.from, &mut self.to, &self.watch.changes(&[]))
    }

    /// The changes after a script. No watch sees the canary change, so it is among them only if all was scanned.
    fn after(&mut self, script: &str) -> String {
        sh(&self.root(), &format!("echo >>../canary; {script}"));
        self.changes()
    }
}

fn sh(folder: &Path, script: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).env("MAP", MAP).current_dir(folder);
    let ran = shell.output().unwrap();
    assert!(ran.status.success(), "{script}: {}", String::from_utf8_lossy(&ran.stderr));
}

#[test]
fn plain_changes_are_found_with_no_look_at_other_files() {
    for (script, changes) in [
        ("cat a src/c", ""),
        ("echo new | tee a src/deep/new build/deep/new", "a src/deep/new"),
        ("sed -i s/old/new/ a; chmod +x b; truncate -s 1 src/c", "a b src/c"),
        ("mv a src/a; mv build/e e; mv b build/b", "-a -b e src/a"),
        ("rm -r src; ln -s build src", "-src -src/c -src/deep -src/deep/d src"),
        ("python3 -c \"$MAP\" a", "a"),
        ("mkdir -p new/er; touch new/er/a lock; rm lock", "new new/er new/er/a"),
        ("mv src/deep build/moved", "-src/deep -src/deep/d"),
        ("mv src build/old; mv build/deep src", "-src/c -src/deep -src/deep/d"),
        ("mv src lib; python3 -c \"$MAP\" lib/c; mv lib src", "src/c"),
    ] {
        let mut watched = Watched::new();
        sh(&watched.root(), &format!("echo >>../canary; {script}"));
        assert_eq!(watched.watch.is_still(), changes.is_empty(), "{script}");
        assert_eq!(watched.changes(), changes, "{script}");
    }
}

#[test]
fn whatever_could_hide_a_change_leads_to_a_scan_of_everything() {
    for (script, changes) in [
        ("ln a build/deep/x; echo >>build/deep/x", "a canary"),
        ("ln a x; echo >>x; mv x y", "a canary y"),
        ("mkdir build/new; ln a build/new; echo >>build/new/a", "a canary"),
        (": >.gitignore", ".gitignore build build/deep build/e canary"),
    ] {
        assert_eq!(Watched::new().after(script), changes, "{script}");
    }
}

#[test]
fn new_and_renamed_folders_are_watched_under_their_present_names() {
    let mut watched = Watched::new();
    watched.after("mkdir -p new/er src/made; mv src lib; ln -s lib src");
    assert_eq!(
        watched.after("touch new/er/a lib/made/b; echo >>lib/deep/d"),
        "lib/deep/d lib/made/b new/er/a"
    );
}

#[tokio::test]
async fn a_file_that_the_tools_replace_time_and_again_raises_no_doubt() {
    let (mut watched, tools) = (Watched::new(), fleet_guest::toolbox(Default::default()));
    let mut context = ToolContext::bare(Workspace::open(&watched.root(), true).unwrap());
    for text in ["one", "two"] {
        let output =
            tools.run("Write", json!({"file_path": "new", "content": text}), &context).await;
        context.memory = output.remember.into();
    }
    assert_eq!(fs::read_to_string(watched.root().join("new")).unwrap(), "two");
    assert_eq!(watched.after("true"), "new");
    watched.watch.doubt();
    assert_eq!(watched.changes(), "canary");
}

#[test]
fn nothing_is_lost_when_the_queue_overflows() {
    let mut watched = Watched::new();
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    // Each turn is two events. A queue longer than this is not read to its end either.
    for _ in 0..limit.trim().parse::<usize>().unwrap().min(1 << 16) {
        fs::write(watched.root().join("build/e"), "").unwrap();
    }
    assert_eq!(watched.after("python3 -c \"$MAP\" a; mkdir new"), "a canary new");
    assert_eq!(watched.after("touch new/file"), "new/file");
}

#[test]
fn with_too_many_folders_every_look_is_at_everything() {
    let mut watched = Watched::new();
    let many = format!("cd build; seq {MAX_FOLDERS} | xargs mkdir");
    assert_eq!(watched.after(&many), "canary");
    assert_eq!(watched.after("echo >>a; rm -r build"), "a canary");
    watched.watch.doubt();
    watched.changes();
    assert_eq!(watched.after("echo >>b"), "b");
}

#[test]
fn writes_through_a_mapping_are_found_while_its_process_lives() {
    let mut watched = Watched::new();
    let mut python = Command::new("python3");
    python.args(["-c", MAP, "a"]).current_dir(watched.root());
    let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for _ in 0..2 {
        writeln!(child.stdin.as_ref().unwrap()).unwrap();
        answers.next().unwrap().unwrap();
        let selection = watched.watch.changes(&held_files());
        assert_eq!(carry(&mut watched.from, &mut watched.to, &selection), "a");
    }
    assert!(child.wait().unwrap().success());
}

/// Most of these fail, as a name is missing or of the wrong kind, and then they change nothing.
fn act(action: u8, one: &Path, other: &Path, open: &mut Vec<fs::File>) -> std::io::Result<()> {
    let appending = || fs::File::options().append(true).create(true).open(one);
    match action {
        0 | 1 => appending()?.write_all(b"+"),
        2 => fs::hard_link(one, other),
        3 => fs::rename(one, other),
        4 => {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            Ok(renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)?)
        }
        5 => fs::remove_file(one).or_else(|_| fs::remove_dir_all(one)),
        6 => fs::create_dir(one),
        7 => appending().map(|file| open.push(file)),
        _ => open.iter().try_for_each(|mut file| file.write_all(b"+")),
    }
}

fn has_links(path: &Path) -> bool {
    let below = path.read_dir().into_iter().flatten().flatten();
    path.metadata().is_ok_and(|file| file.is_file() && file.nlink() > 1)
        || below.into_iter().any(|it| has_links(&it.path()))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_scan_of_everything_finds_nothing_more(
        calls in prop::collection::vec(prop::collection::vec((0..9u8, 0..8usize, 0..8usize), 1..6), 1..20)
    ) {
        let mut watched = Watched::new();
        let names = ["a", "b", "x", "src", "src/c", "x/c", "build/e", "build/deep"];
        let paths = names.map(|name| watched.root().join(name));
        for call in calls {
            let (mut open, mut may_hide) = (Vec::new(), false);
            for (action, one, other) in call {
                // Only the loss of a name can hide a write, and only of one that is not its file's last.
                may_hide |= matches!(action, 3 | 5) && paths.iter().any(|it| has_links(it));
                let _ = act(action, &paths[one], &paths[other], &mut open);
            }
            drop(open);
            if may_hide {
                watched.watch.doubt();
            }
            watched.changes();
            prop_assert_eq!(carry(&mut watched.from, &mut watched.to, &Selection::default()), "");
        }
    }
}
