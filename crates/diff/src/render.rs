//! Writes files back as a patch in git's format.

use std::fmt::{self, Display, Formatter};

use crate::{Change, FileDiff, Hunk, LineKind, Mode, names};

/// Writes a patch that `git apply` takes, whichever tool's format the files were read from.
///
/// Binary files get a notice and no data. A new or deleted file of unknown mode is a regular one.
pub fn render_patch(files: &[FileDiff]) -> String {
    files.iter().map(|file| Section(file).to_string()).collect()
}

struct Section<'a>(&'a FileDiff);

impl Display for Section<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let file = self.0;
        let from = match &file.change {
            Change::Renamed { from } | Change::Copied { from } => from,
            Change::Added | Change::Deleted | Change::Modified => &file.path,
        };
        let (old, new) = (quote(&format!("a/{from}")), quote(&format!("b/{}", file.path)));
        writeln!(out, "diff --git {old} {new}")?;
        write_extended_header(out, file)?;

        let old = if file.change == Change::Added { names::NO_FILE } else { &old };
        let new = if file.change == Change::Deleted { names::NO_FILE } else { &new };
        if file.binary {
            return writeln!(out, "Binary files {old} and {new} differ");
        }
        if !file.hunks.is_empty() {
            // The tab marks the end of a name that holds spaces.
            writeln!(out, "--- {old}\t\n+++ {new}\t")?;
        }
        file.hunks.iter().try_for_each(|hunk| write_hunk(out, hunk))
    }
}

fn write_extended_header(out: &mut Formatter, file: &FileDiff) -> fmt::Result {
    let octal = |mode: Option<Mode>| mode.unwrap_or(Mode::File).octal();
    let (old, new) = (octal(file.old_mode), octal(file.new_mode));
    let moved = match &file.change {
        Change::Added => return writeln!(out, "new file mode {new}"),
        Change::Deleted => return writeln!(out, "deleted file mode {old}"),
        Change::Modified => None,
        Change::Renamed { from } => Some(("rename", from)),
        Change::Copied { from } => Some(("copy", from)),
    };
    if old != new {
        writeln!(out, "old mode {old}\nnew mode {new}")?;
    }
    if let Some((verb, from)) = moved {
        writeln!(out, "{verb} from {}\n{verb} to {}", quote(from), quote(&file.path))?;
    }
    if old == new && file.new_mode.is_some() {
        // The only place for a mode that did not change; the object ids are unknown.
        writeln!(out, "index 0000000..0000000 {new}")?;
    }
    Ok(())
}

fn write_hunk(out: &mut Formatter, hunk: &Hunk) -> fmt::Result {
    let Some(first) = hunk.lines.first() else { return Ok(()) };
    let range = |start: u32, other_side| {
        let count = hunk.lines.iter().filter(|line| line.kind != other_side).count();
        format!("{},{count}", start.saturating_sub(u32::from(count == 0)))
    };
    let (old, new) = (range(first.old, LineKind::Added), range(first.new, LineKind::Removed));
    let space = if hunk.heading.is_empty() { "" } else { " " };
    writeln!(out, "@@ -{old} +{new} @@{space}{}", hunk.heading)?;
    for line in &hunk.lines {
        let marker = match line.kind {
            LineKind::Context => ' ',
            LineKind::Added => '+',
            LineKind::Removed => '-',
        };
        writeln!(out, "{marker}{}{}", line.text, if line.crlf { "\r" } else { "" })?;
        if line.no_newline {
            writeln!(out, "\\ No newline at end of file")?;
        }
    }
    Ok(())
}

fn quote(name: &str) -> String {
    gix_quote::ansi_c::quote(name.into()).to_string()
}
