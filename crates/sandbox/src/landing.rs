//! Applies a container's changes to a folder on this machine, and trusts none of them. Everything here blocks.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ffi::{OsStr, OsString},
    fs::{self, DirBuilder},
    io::{self, Read, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use fleet_guest::tree::{
    Change, Content, IGNORE_FILE, Kind, MAX_ENTRIES, MAX_FILE_BYTES, Selection, Tree, Version,
};
use fleet_tools::limits::{MAX_LINKS, MAX_PATH_BYTES};
use uuid::Uuid;

use crate::{
    git::Git,
    protection::{Protection, defused, is_ignore_file, is_in_repository},
};

/// The most paths that one note names.
const MAX_NAMED: usize = 10;
/// The most links that wait for their targets.
const MAX_DANGLING: usize = 1_000;
/// What an entry costs besides its bytes.
const ENTRY_BYTES: u64 = 1_024;

/// Why a change was not applied.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Refusal {
    Conflict,
    Protected,
    Dangling,
    Failed(String),
    LeftOut,
    NoRoom,
}

/// This machine's side of one copied folder.
pub(crate) struct Landing {
    tree: Tree,
    folder: PathBuf,
    protection: Protection,
    git: Git,
    /// Where what would otherwise be lost is saved.
    attic: PathBuf,
    /// Where the ignore files that the container replaces are saved, so that they still count.
    former_rules: PathBuf,
    /// Changes with each push, after which the container's versions no longer build on those that were kept.
    round: String,
    /// The paths whose present content came from the container.
    replaced: HashSet<OsString>,
    /// What the container has had stored here. Sparse files and hard links take no room on its side.
    sizes: HashMap<PathBuf, u64>,
    room: u64,
    /// Links whose targets may yet come, each with what was agreed on for its path.
    dangling: BTreeMap<OsString, (Option<Version>, Content)>,
    /// The user's links that the container has replaced. It may put them back, wherever they lead.
    former_links: HashMap<OsString, Version>,
}

impl Landing {
    pub(crate) fn new(
        folder: &Path,
        protection: Protection,
        git: Git,
        attic: PathBuf,
        former_rules: PathBuf,
        room: u64,
    ) -> io::Result<Self> {
        let (tree, folder) = (Tree::open(folder)?, folder.to_owned());
        let (round, replaced, sizes, dangling, former_links) = Default::default();
        Ok(Self {
            tree,
            folder,
            protection,
            git,
            attic,
            former_rules,
            round,
            replaced,
            sizes,
            room,
            dangling,
            former_links,
        })
    }

    pub(crate) fn versions(&self) -> Vec<(OsString, Version)> {
        self.tree.versions()
    }

    /// Goes back to what was agreed before a push that failed. Otherwise its files would be taken for deleted.
    pub(crate) fn roll_back(&mut self, versions: Vec<(OsString, Version)>) {
        self.tree.know(versions);
    }

    /// Sends what has changed here. Returns a note on what could not be sent.
    pub(crate) fn push(
        &mut self,
        selection: Selection,
        output: &mut impl Write,
    ) -> io::Result<Option<String>> {
        self.round = format!("{:.8}", Uuid::new_v4().simple().to_string());
        self.replaced.clear();
        self.former_links.clear();
        self.protection.outdate();
        let selection = selection.without(self.protection.withheld.clone());
        let left_out = self.tree.send_changes(&selection, output)?;
        let cause = why_left_out();
        Ok((!left_out.is_empty())
            .then(|| format!("Not copied into the sandbox ({cause}): {}.", list(&left_out))))
    }

    /// Takes a stream of changes, and adds notes on those that were not applied.
    pub(crate) fn pull(
        &mut self,
        input: &mut impl Read,
        notes: &mut Vec<String>,
    ) -> io::Result<()> {
        let mut refused = BTreeMap::<_, Vec<_>>::new();
        let mut take_all = || {
            // One path may go and come again as another kind.
            for _ in 0..=2 * MAX_ENTRIES {
                let (refusal, path) = match Change::read(input, MAX_FILE_BYTES)? {
                    None => return Ok(()),
                    Some(Change::LeftOut(path)) => (Some(Refusal::LeftOut), path),
                    Some(Change::Set(path, content)) => (self.take(&path, content), path),
                };
                if let Some(refusal) = refusal {
                    refused.entry(refusal).or_default().push(path);
                }
            }
            Err(io::Error::other("there are too many changes"))
        };
        let taken = take_all();
        let mut landed = self.retry_links();
        if let Some(mut links) = refused.remove(&Refusal::Dangling) {
            links.retain(|link| !landed.remove(link));
            refused.extend((!links.is_empty()).then_some((Refusal::Dangling, links)));
        }
        if !landed.is_empty() {
            let links = list(&Vec::from_iter(landed));
            notes.push(format!("Applied after all, as their targets have come: {links}."));
        }
        notes.extend(refused.iter().map(|(refusal, paths)| self.note(refusal, paths)));
        taken
    }

    fn take(&mut self, path: &OsStr, mut content: Option<Content>) -> Option<Refusal> {
        if let Some(content) = &mut content {
            content.modified = 0;
        }
        self.dangling.remove(path);
        let refusal = self.apply(path, content.as_ref()).err()?;
        let Some(content) = content else { return Some(refusal) };
        if refusal == Refusal::Dangling
            && self.dangling.len() < MAX_DANGLING
            && content.bytes.len() <= MAX_PATH_BYTES
        {
            self.dangling.insert(path.to_owned(), (self.tree.version(path), content.clone()));
        }
        if content.kind == Kind::Folder {
            // Its files are named, each in its turn.
            return None;
        }
        let (place, size) = (self.shelf("kept").join(path), content.bytes.len());
        let kept = self.reserve(place, Some(size)).and_then(|()| self.save("kept", path, content));
        Some(kept.err().unwrap_or(refusal))
    }

    /// Applies the links whose targets have come, and gives their paths. One whose path has changed since waits no longer.
    fn retry_links(&mut self) -> BTreeSet<OsString> {
        let mut landed = BTreeSet::new();
        for _ in 0..MAX_LINKS {
            let before = landed.len();
            for (path, (agreed, link)) in std::mem::take(&mut self.dangling) {
                if self.tree.version(&path) != agreed {
                    continue;
                }
                if self.may_link(&path, &link) && self.apply(&path, Some(&link)).is_ok() {
                    landed.insert(path);
                } else {
                    self.dangling.insert(path, (agreed, link));
                }
            }
            if landed.len() == before {
                break;
            }
        }
        landed
    }

    fn may_link(&self, path: &OsStr, link: &Content) -> bool {
        self.former_links.get(path) == Some(&link.version())
            || self.protection.leads_to_a_copied_file(Path::new(path), &link.bytes, &self.tree)
    }

    fn apply(&mut self, path: &OsStr, content: Option<&Content>) -> Result<(), Refusal> {
        let (agreed, theirs) = (self.tree.version(path), content.map(Content::version));
        let current = self.tree.read(path).map_err(|_| Refusal::Conflict)?;
        let ours = current.as_ref().map(Content::version);
        let closes =
            current.as_ref().zip(content).is_some_and(|(old, new)| new.closed & !old.closed != 0);
        if ours == theirs && !closes {
            self.tree.agree(path, theirs);
            return Ok(());
        }
        self.protection.survey(&self.git, Path::new(path), &self.tree);
        if self.protection.forbids(Path::new(path), content)
            || is_in_repository(&self.folder, Path::new(path))
        {
            return Err(Refusal::Protected);
        }
        if content.is_some_and(|it| it.kind == Kind::Link && !self.may_link(path, it)) {
            return Err(Refusal::Dangling);
        }
        if ours != agreed && ours != theirs {
            return Err(Refusal::Conflict);
        }
        self.reserve(path.into(), content.map(|content| content.bytes.len()))?;
        if is_ignore_file(Path::new(path)) && !self.replaced.contains(path) {
            self.remember_rules(Path::new(path), current.as_ref().map_or(&[], |it| &it.bytes))?;
        }
        if let Some(original) =
            current.filter(|it| it.kind != Kind::Folder && !self.replaced.contains(path))
        {
            self.save("before", path, original)?;
        }
        if self.replaced.insert(path.to_owned())
            && let Some(link @ Version(Kind::Link, _)) = ours
        {
            self.former_links.insert(path.to_owned(), link);
        }
        match self.tree.set(path, content) {
            // It holds files that the container never had.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && content.is_none() => {
                self.tree.agree(path, None);
                Ok(())
            }
            set => set.map_err(failed),
        }
    }

    /// A file that was missing is saved as empty, as a new one can make exceptions to the rules above it.
    fn remember_rules(&mut self, path: &Path, rules: &[u8]) -> Result<(), Refusal> {
        let versions = self.former_rules.join(path.with_file_name(IGNORE_FILE));
        let file = versions.join(&self.round);
        self.reserve(file.clone(), Some(rules.len()))?;
        make_private(&versions)?;
        // Where case is ignored, a second spelling must not replace what the first one saved.
        if file.exists() { Ok(()) } else { fs::write(file, rules).map_err(failed) }
    }

    fn reserve(&mut self, place: PathBuf, size: Option<usize>) -> Result<(), Refusal> {
        let (freed, needed) =
            (self.sizes.get(&place), size.map_or(0, |it| it as u64 + ENTRY_BYTES));
        self.room = (self.room + freed.unwrap_or(&0)).checked_sub(needed).ok_or(Refusal::NoRoom)?;
        match size {
            Some(_) => self.sizes.insert(place, needed),
            None => self.sizes.remove(&place),
        };
        Ok(())
    }

    fn shelf(&self, name: &str) -> PathBuf {
        self.attic.join(&self.round).join(name)
    }

    /// Saves content as a plain file, so that a link is only the text of its target.
    fn save(&self, shelf: &str, path: &OsStr, content: Content) -> Result<(), Refusal> {
        let (shelf, content) = (self.shelf(shelf), Content { kind: Kind::File, ..content });
        make_private(&shelf)?;
        let path = defused(Path::new(path), &content.bytes);
        Tree::open(&shelf)
            .and_then(|mut shelf| shelf.set(path.as_os_str(), Some(&content)))
            .map_err(failed)
    }

    fn note(&self, refusal: &Refusal, paths: &[OsString]) -> String {
        let kept = format!(
            " The sandbox's versions, where it has any, are kept in {}.",
            self.shelf("kept").display()
        );
        let (cause, kept) = match refusal {
            Refusal::Conflict => {
                ("changed there meanwhile, or never copied".to_owned(), kept.as_str())
            }
            Refusal::Protected => {
                ("protected, as your git, its hooks or Fleet may run or obey it".to_owned(), &*kept)
            }
            Refusal::Dangling => {
                ("a link that does not lead to a copied file or folder".to_owned(), &*kept)
            }
            Refusal::Failed(cause) => (cause.clone(), &*kept),
            Refusal::LeftOut => (why_left_out(), ""),
            Refusal::NoRoom => ("over the sandbox's limit on disk".to_owned(), ""),
        };
        let folder = self.protection.root.display();
        format!("Not applied to {folder} outside the sandbox ({cause}): {}.{kept}", list(paths))
    }
}

fn why_left_out() -> String {
    format!("unreadable or over {} MiB", MAX_FILE_BYTES >> 20)
}

fn make_private(folder: &Path) -> Result<(), Refusal> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)
}

fn failed(error: io::Error) -> Refusal {
    Refusal::Failed(error.kind().to_string())
}

/// The container chose these names, so they are escaped for the terminal.
fn list(paths: &[OsString]) -> String {
    let name =
        |path: &OsString| format!("{:.200}", path.to_string_lossy().escape_debug().to_string());
    let named = paths.iter().take(MAX_NAMED).map(name).collect::<Vec<_>>().join(", ");
    match paths.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
