//! What a diff says about one file.

/// The change to one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileDiff {
    /// The new path, or the old one for a deletion. A label: it may be absolute or hold `..`.
    pub path: String,
    /// What happened to the file as a whole.
    pub change: Change,
    /// The mode before the change, if the file existed and the diff gives it.
    pub old_mode: Option<Mode>,
    /// The mode after the change, if the file remains and the diff gives it.
    pub new_mode: Option<Mode>,
    /// The content changed, but the diff does not show it as text.
    pub binary: bool,
    /// The old and new object ids of git's `index` line, often abbreviated. A missing side's is zeros.
    pub ids: Option<[String; 2]>,
    /// The changed regions, in the diff's order.
    pub hunks: Vec<Hunk>,
}

impl FileDiff {
    /// An entry with no modes and no content.
    pub fn new(path: impl Into<String>, change: Change) -> Self {
        Self {
            path: path.into(),
            change,
            old_mode: None,
            new_mode: None,
            binary: false,
            ids: None,
            hunks: Vec::new(),
        }
    }

    /// The path that it had, if it was renamed.
    pub fn previous_path(&self) -> Option<&str> {
        match &self.change {
            Change::Renamed { from } => Some(from),
            Change::Added | Change::Deleted | Change::Modified | Change::Copied { .. } => None,
        }
    }

    /// Its path, then the one that it was renamed from.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.path.as_str()).chain(self.previous_path())
    }
}

/// What happened to a file as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// It is new.
    Added,
    /// It is gone.
    Deleted,
    /// It kept its path.
    Modified,
    /// It moved, perhaps with edits.
    Renamed {
        /// The path that it had.
        from: String,
    },
    /// It began as a copy of another file.
    Copied {
        /// The path of that file.
        from: String,
    },
}

/// The kinds of entry that git tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A regular file.
    File,
    /// A regular file that may be run.
    Executable,
    /// A symbolic link, whose content is its target.
    Symlink,
    /// A commit of another repository.
    Submodule,
}

impl Mode {
    /// Reads a mode as git prints it, such as `100644`. Folders and `000000` have none.
    pub fn from_octal(digits: &str) -> Option<Self> {
        let bits = u32::from_str_radix(digits, 8).ok()?;
        match bits & 0o170_000 {
            0o100_000 if bits & 0o100 != 0 => Some(Self::Executable),
            0o100_000 => Some(Self::File),
            0o120_000 => Some(Self::Symlink),
            0o160_000 => Some(Self::Submodule),
            _ => None,
        }
    }

    /// The mode as git prints it.
    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
        }
    }

    /// Whether this is an ordinary file, executable or not.
    pub fn is_regular(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

/// A run of changed lines with their context.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    /// The text after the second `@@`, usually the enclosing function.
    pub heading: String,
    /// The lines, in the diff's order.
    pub lines: Vec<Line>,
}

/// One line of a hunk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Which sides have the line.
    pub kind: LineKind,
    /// Its 1-based number in the old file; for an added line, that of the next old line.
    pub old: u32,
    /// Its 1-based number in the new file; for a removed line, that of the next new line.
    pub new: u32,
    /// The content, without the marker or the line ending.
    pub text: String,
    /// The line ended in a carriage return.
    pub crlf: bool,
    /// The line is its file's last and has no line feed.
    pub no_newline: bool,
}

/// Which sides of a diff have a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// Both.
    Context,
    /// Only the new file.
    Added,
    /// Only the old file.
    Removed,
}
