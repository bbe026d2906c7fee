//! A copy of the user's index, joined to the real work tree.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::BString;

use super::settings::Settings;
use crate::command::{Git, fields, terminated};
use crate::error::could_not;
use crate::scratch::{Index, Scratch};
use crate::{GitError, Repository};

pub(super) struct Stage<'a> {
    scratch: &'a Scratch,
    index: Index<'a>,
    pub(super) root: &'a Path,
    settings: &'a Settings,
}

impl<'a> Stage<'a> {
    pub(super) fn new(
        repository: &Repository,
        scratch: &'a Scratch,
        root: &'a Path,
        settings: &'a Settings,
    ) -> Result<Self, GitError> {
        let index = scratch.new_index();
        if repository.index.exists() {
            copy_index(&repository.index, &index.file)
                .map_err(could_not("copy the repository's index"))?;
        }
        Ok(Self { scratch, index, root, settings })
    }

    pub(super) fn file(&self, path: &[u8]) -> PathBuf {
        self.root.join(OsStr::from_bytes(path))
    }

    pub(super) fn git<'b>(&self, name: &'static str) -> Git<'b> {
        let abilities = &self.settings.abilities;
        let git = self.index.git(name).dir(self.root).env("GIT_WORK_TREE", self.root);
        let git = git.env("GIT_CONFIG_COUNT", abilities.len().to_string());
        abilities.iter().enumerate().fold(git, |git, (at, (name, value))| {
            git.env(&format!("GIT_CONFIG_KEY_{at}"), name)
                .env(&format!("GIT_CONFIG_VALUE_{at}"), value.to_string())
        })
    }

    /// The tracked paths that may have been edited, and those that are gone.
    pub(super) fn unstaged(&self) -> Result<(BTreeSet<BString>, BTreeSet<BString>), GitError> {
        // Looking for edits inside a submodule would run git there, under the submodule's settings.
        let git = self.git("diff-files").args(["--name-status", "-z", "--ignore-submodules=dirty"]);
        let output = self.with_attributes("", git)?;
        let (mut edited, mut deleted) = (BTreeSet::new(), BTreeSet::new());
        let mut fields = fields(&output);
        while let (Some(status), Some(path)) = (fields.next(), fields.next()) {
            if status == b"D" { &mut deleted } else { &mut edited }.insert(BString::from(path));
        }
        // A path in conflict is listed twice.
        Ok((&edited - &deleted, deleted))
    }

    /// The line that takes a path out of the index.
    pub(super) fn removal_record(&self, path: &[u8]) -> Vec<u8> {
        [b"0 ", self.scratch.empty_tree.as_bytes(), b"\t", path, b"\0"].concat()
    }

    /// Applies `records`, adds each group of files under its attributes, and gives the tree's id.
    pub(super) fn write_tree(
        &self,
        records: &[u8],
        by_attributes: &BTreeMap<String, Vec<BString>>,
    ) -> Result<String, GitError> {
        if !records.is_empty() {
            self.git("update-index").args(["-z", "--index-info"]).input(records).bytes()?;
        }
        for (attributes, paths) in by_attributes {
            let input = terminated(paths, 0);
            let add =
                self.git("update-index").args(["--add", "--remove", "--replace", "-z", "--stdin"]);
            self.with_attributes(attributes, add.input(&input))?;
        }
        self.git("write-tree").args(["--missing-ok"]).word()
    }

    /// Runs `git` with these conversion attributes on every file, and no others.
    fn with_attributes(&self, attributes: &str, git: Git) -> Result<Vec<u8>, GitError> {
        let none = crate::attributes::no_conversions();
        self.scratch.write("info/attributes", format!("{none}* {attributes}\n").as_bytes())?;
        let output = git.bytes();
        self.scratch.write("info/attributes", b"")?;
        output
    }
}

fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    // Git rereads files that are as new as the index, so the copy must not look newer.
    let modified = from.metadata()?.modified()?;
    let mut copy = File::create(to)?;
    io::copy(&mut File::open(from)?, &mut copy)?;
    copy.set_modified(modified)?;
    // A split index keeps most of its entries in a second file.
    for entry in fs::read_dir(from.with_file_name(""))? {
        let name = entry?.file_name();
        if name.as_bytes().starts_with(b"sharedindex.") {
            fs::copy(from.with_file_name(&name), to.with_file_name(&name))?;
        }
    }
    Ok(())
}
