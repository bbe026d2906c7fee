//! Tells a minified file from one that only has such a name.

use fleet_diff::{Change, FileDiff, LineKind};

const LONG_LINE_BYTES: usize = 500;

/// Whether `path`, which is or was the file's, and the lines that the diff shows both say so.
pub(crate) fn is_minified(path: &str, file: &FileDiff) -> bool {
    let lines = (file.hunks.iter().flat_map(|hunk| &hunk.lines))
        .filter(|line| line.kind != LineKind::Removed || file.change == Change::Deleted)
        .map(|line| line.text.as_str());
    let ends_in = |endings: [&str; 2]| endings.iter().any(|ending| path.ends_with(ending));
    if ends_in([".js.map", ".css.map"]) {
        lines.into_iter().any(|line| line.len() > LONG_LINE_BYTES)
    } else {
        ends_in([".min.js", ".min.css"]) && is_dense(lines)
    }
}

/// Whether at least half of the lines of code are long. Banners and other comments count for nothing.
fn is_dense<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let mut in_comment = false;
    let (long, short): (Vec<_>, Vec<_>) = lines
        .map(|line| code_bytes(line, &mut in_comment))
        .filter(|bytes| *bytes > 0)
        .partition(|bytes| *bytes > LONG_LINE_BYTES);
    long.len() >= short.len().max(1)
}

/// The length of a line without the comments that open it.
fn code_bytes(mut line: &str, in_comment: &mut bool) -> usize {
    loop {
        if *in_comment {
            let Some((_, rest)) = line.split_once("*/") else { return 0 };
            (line, *in_comment) = (rest, false);
        }
        line = line.trim();
        match line.strip_prefix("/*") {
            Some(rest) => (line, *in_comment) = (rest, true),
            None if line.starts_with("//") => return 0,
            None => return line.len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_comments_do_not_make_code_minified() {
        for (text, dense) in [
            ("/*!\n * Licence\n */\nLONG\n//# sourceMappingURL=x", true),
            ("/*! v1 */LONG", true),
            ("risky()\n//LONG", false),
            ("/*\nLONG\n*/risky()", false),
            ("one()\ntwo()\nLONG", false),
        ] {
            assert_eq!(
                is_dense(text.replace("LONG", &"a=1;".repeat(200)).lines()),
                dense,
                "{text}"
            );
        }
    }
}
