//! Stores the work tree as a tree in the scratch repository.

mod caches;
mod credentials;
mod settings;
mod stage;
mod untracked;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bstr::BString;
use fleet_diff::{Change, FileDiff, Mode};

use self::settings::Settings;
use self::stage::Stage;
use crate::attributes::{self, CONVERSIONS, UNSPECIFIED};
use crate::content::Kind;
use crate::scratch::Scratch;
use crate::source_code::is_source_code;
use crate::tree::{self, Tree};
use crate::{GitError, LeftOut, MAX_FILE_BYTES, Repository, content};

/// The work tree at one moment.
pub(crate) struct Snapshot {
    /// Where a file is left out, this holds the base's version of it, or nothing.
    pub(crate) tree: String,
    /// New binary files that are too large to be worth copying.
    pub(crate) unstored: Vec<FileDiff>,
    pub(crate) left_out: Vec<LeftOut>,
}

/// What becomes of a path that may differ from the index.
enum Fate {
    /// Stored under these attributes.
    Store(String),
    Remove,
    Unstored(FileDiff),
    LeftOut(LeftOut),
}

impl Snapshot {
    /// Takes a snapshot under the ignore rules and attributes of `base`, with the untracked files that are `wanted`.
    pub(crate) fn take(
        repository: &Repository,
        scratch: &Scratch,
        base: &Tree,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<Self, GitError> {
        let root = repository.work_tree.as_deref().ok_or(GitError::NoWorkTree)?;
        let settings = Settings::read(repository, root)?;
        let stage = Stage::new(repository, scratch, root, &settings)?;
        let listing = base.listing(scratch)?;

        let (edited, deleted) = stage.unstaged()?;
        let mut untracked = untracked::find(scratch, &stage, listing, &settings)?;
        untracked.files.retain(|path| wanted(path));
        let mut fates: BTreeMap<BString, Fate> =
            deleted.into_iter().map(|path| (path, Fate::Remove)).collect();
        fates.extend(
            untracked.left_out.into_iter().map(|(path, omission)| (path, Fate::LeftOut(omission))),
        );

        let paths: Vec<_> =
            edited.iter().chain(&untracked.files).map(|path| path.as_slice()).collect();
        let states = attributes::look_up(scratch, base, CONVERSIONS, &paths)?;
        for (path, states) in paths.into_iter().zip(states) {
            let is_new = listing.find(path).is_none();
            let fate = match obstacle(&stage.file(path), path, is_new) {
                Ok(None) => conversion(path, &states, &settings, &edited),
                Ok(Some(fate)) => fate,
                Err(error) if error.kind() == io::ErrorKind::NotFound => Fate::Remove,
                Err(error) => {
                    Fate::LeftOut(LeftOut::missed(path, format!("unreadable: {}", error.kind())))
                }
            };
            fates.insert(path.into(), fate);
        }

        let (mut unstored, mut left_out, mut records) = (Vec::new(), Vec::new(), Vec::new());
        let mut by_attributes = BTreeMap::<String, Vec<BString>>::new();
        for (path, fate) in fates {
            let kept = match fate {
                Fate::Store(attributes) => {
                    by_attributes.entry(attributes).or_default().push(path);
                    continue;
                }
                Fate::Remove => None,
                Fate::Unstored(file) => {
                    unstored.push(file);
                    None
                }
                // Undoing whatever is staged keeps the path from being listed twice.
                Fate::LeftOut(omission) => {
                    left_out.push(omission);
                    listing.find(&path)
                }
            };
            records.extend(
                kept.map_or_else(|| stage.removal_record(&path), tree::Entry::index_record),
            );
        }
        Ok(Self { tree: stage.write_tree(&records, &by_attributes)?, unstored, left_out })
    }
}

/// Finds what would make git fail on a file, pass over it, or copy it in vain.
fn obstacle(file: &Path, path: &[u8], is_new: bool) -> io::Result<Option<Fate>> {
    let missed = |reason| Ok(Some(Fate::LeftOut(LeftOut::missed(path, reason))));
    let metadata = file.symlink_metadata()?;
    if !tree::is_safe(path)
        || (metadata.is_symlink() && tree::file_name(path).eq_ignore_ascii_case(b".gitmodules"))
    {
        return missed("git does not allow this name");
    }
    // The only folders that come here are submodules.
    if metadata.is_symlink() || metadata.is_dir() {
        return Ok(None);
    }
    if !metadata.is_file() {
        return missed("not a regular file");
    }
    let opened = File::open(file)?;
    if !is_new || metadata.len() <= MAX_FILE_BYTES {
        return Ok(None);
    }
    let mut sample = Vec::new();
    opened.take(content::SAMPLE_BYTES).read_to_end(&mut sample)?;
    if content::kind_of(&sample, is_source_code(&tree::label(path))) != Kind::Data {
        return Ok(Some(Fate::LeftOut(LeftOut::too_large(path))));
    }
    let mode =
        if metadata.permissions().mode() & 0o100 == 0 { Mode::File } else { Mode::Executable };
    let added = FileDiff::new(tree::label(path), Change::Added);
    Ok(Some(Fate::Unstored(FileDiff { binary: true, new_mode: Some(mode), ..added })))
}

/// Chooses how to store a file, given the base's states of [`CONVERSIONS`] for it.
fn conversion(
    path: &[u8],
    states: &[String; 6],
    settings: &Settings,
    tracked: &BTreeSet<BString>,
) -> Fate {
    let [filter, text, eol, crlf, ..] = states;
    // Filters are never run. Without its filter the file would not match the base, or worse, it
    // would be the plain text of something that is committed encrypted.
    if settings.filters.contains(filter) {
        let reason =
            format!("stored through the {filter} filter; stage or commit it to have it reviewed");
        return Fate::LeftOut(LeftOut {
            by_choice: filter == "lfs",
            ..LeftOut::missed(path, reason)
        });
    }
    let mut words: Vec<_> = (CONVERSIONS.iter().zip(states).skip(1))
        .filter_map(|(name, state)| match state.as_str() {
            UNSPECIFIED => None,
            "set" => Some((*name).to_owned()),
            "unset" => Some(format!("-{name}")),
            value => Some(format!("{name}={value}")),
        })
        .collect();
    // Line endings that git itself put in when it checked the file out are no part of the change.
    let is_unruled = [text, eol, crlf].iter().all(|state| *state == UNSPECIFIED);
    if settings.checks_out_crlf && is_unruled && tracked.contains(bstr::BStr::new(path)) {
        words.push("text=auto".to_owned());
    }
    Fate::Store(words.join(" "))
}
