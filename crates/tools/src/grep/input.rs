//! Grep's parameters: how they are described to the model, and what they mean.

use std::path::PathBuf;

use fleet_protocol::{ToolOutput, ToolSpec};
use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::limits::{
    DEFAULT_GREP_LINES, MAX_COMPILED_REGEX_BYTES, MAX_CONTEXT_LINES, MAX_REGEX_BYTES,
};
use crate::tool::{failure, object_schema};

/// Grep as the model sees it.
pub(super) fn spec() -> ToolSpec {
    let parameter =
        |kind: &str, description: &str| json!({"type": kind, "description": description});
    let head_limit =
        format!("Most output lines (default {DEFAULT_GREP_LINES}; 0 for all that fit)");
    ToolSpec {
        name: "Grep".into(),
        description:
            "Search file contents, like ripgrep. Covers hidden files; skips binary ones and .git. \
                      -n, -o, -A, -B and -C apply to content mode."
                .into(),
        input_schema: object_schema(
            json!({
                "pattern": parameter("string", "Rust regex: no look-around; escape literal ( [ {"),
                "path": parameter("string", "File or folder (default: the root)"),
                "glob": parameter("string", "Only these files, such as *.{ts,tsx}; ! excludes"),
                "type": parameter("string", "Only this file type, such as rust or py"),
                "output_mode": {
                    "type": "string",
                    "enum": ["files_with_matches", "content", "count"],
                    "description": "Paths (default), path:line:text, or path:count",
                },
                "-i": parameter("boolean", "Ignore case"),
                "-n": parameter("boolean", "Line numbers (default true)"),
                "-o": parameter("boolean", "Only the matched text"),
                "-A": parameter("integer", "Lines after"),
                "-B": parameter("integer", "Lines before"),
                "-C": parameter("integer", "Lines around"),
                "multiline": parameter("boolean", "Let matches and . span lines"),
                "head_limit": parameter("integer", &head_limit),
                "offset": parameter("integer", "Output lines to skip"),
            }),
            &["pattern"],
        ),
        read_only: true,
    }
}

/// What Grep reports.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mode {
    /// The paths of the files that match.
    #[default]
    FilesWithMatches,
    /// The matching lines.
    Content,
    /// How many lines match in each file.
    Count,
}

/// One call's parameters, as [`spec`] describes them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    pattern: String,
    pub(super) path: Option<PathBuf>,
    pub(super) glob: Option<String>,
    #[serde(rename = "type")]
    pub(super) file_type: Option<String>,
    output_mode: Option<Mode>,
    #[serde(rename = "-i")]
    ignore_case: Option<bool>,
    #[serde(rename = "-n")]
    line_numbers: Option<bool>,
    #[serde(rename = "-o")]
    only_matching: Option<bool>,
    #[serde(rename = "-A")]
    after: Option<usize>,
    #[serde(rename = "-B")]
    before: Option<usize>,
    #[serde(rename = "-C")]
    around: Option<usize>,
    /// Another name for `-C`, which models use although the schema leaves it out.
    context: Option<usize>,
    multiline: Option<bool>,
    head_limit: Option<usize>,
    offset: Option<usize>,
}

/// The parameters with their defaults filled in and the pattern compiled.
pub(super) struct Query {
    pub(super) matcher: RegexMatcher,
    pub(super) mode: Mode,
    pub(super) multiline: bool,
    pub(super) line_numbers: bool,
    pub(super) only_matching: bool,
    pub(super) before: usize,
    pub(super) after: usize,
    pub(super) offset: usize,
    pub(super) max_lines: usize,
}

impl Input {
    /// Checks the parameters that say what to look for and how to show it.
    pub(super) fn query(&self) -> Result<Query, ToolOutput> {
        let (multiline, only_matching) =
            (self.multiline.unwrap_or(false), self.only_matching.unwrap_or(false));
        let context = |side: Option<usize>| match side.or(self.context).or(self.around) {
            Some(lines) if lines > MAX_CONTEXT_LINES => Err(failure(&format!(
                "Context can be at most {MAX_CONTEXT_LINES} lines. Use Read to see more."
            ))),
            lines => Ok(lines.filter(|_| !only_matching).unwrap_or(0)),
        };
        Ok(Query {
            matcher: self.matcher(multiline)?,
            mode: self.output_mode.unwrap_or_default(),
            multiline,
            line_numbers: self.line_numbers.unwrap_or(true),
            only_matching,
            before: context(self.before)?,
            after: context(self.after)?,
            offset: self.offset.unwrap_or(0),
            max_lines: match self.head_limit {
                Some(0) => usize::MAX,
                limit => limit.unwrap_or(DEFAULT_GREP_LINES),
            },
        })
    }

    fn matcher(&self, multiline: bool) -> Result<RegexMatcher, ToolOutput> {
        if self.pattern.len() > MAX_REGEX_BYTES {
            return Err(failure(&format!("A pattern can have at most {MAX_REGEX_BYTES} bytes.")));
        }
        RegexMatcherBuilder::new()
            .case_insensitive(self.ignore_case.unwrap_or(false))
            .multi_line(true)
            .dot_matches_new_line(multiline)
            .line_terminator((!multiline).then_some(b'\n'))
            .size_limit(MAX_COMPILED_REGEX_BYTES)
            .dfa_size_limit(MAX_COMPILED_REGEX_BYTES)
            .build(&self.pattern)
            .map_err(|error| match error.kind() {
                ErrorKind::NotAllowed(_) => {
                    failure("The pattern has a line break. Set multiline to match across lines.")
                }
                _ => failure(&format!("Invalid pattern: {error}")),
            })
    }
}
