//! The Glob tool: paths of the files that match a pattern.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::blocking::{Cancel, run_blocking};
use crate::limits::MAX_GLOB_PATHS;
use crate::page::{Page, show_path, with_notes};
use crate::patterns::{Pattern, compile};
use crate::shortlist::Shortlist;
use crate::tool::failure;
use crate::walk::{Entry, Gaps, Walk, below};
use crate::{FileError, Tool, Workspace};

/// Finds files by name.
pub(crate) struct Glob;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    pattern: String,
    path: Option<PathBuf>,
}

#[async_trait]
impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "Glob".into(),
            description: "Find files by name, hidden and git-ignored ones included. \
                          Gives sorted paths relative to the workspace root."
                .into(),
            input_schema: json!({
                "type": "object",
                "properties": {
                    "pattern": {
                        "type": "string",
                        "description": "Such as src/**/*.{ts,tsx}. With no slash it matches names at any depth; \
                                        ./* lists one folder's files",
                    },
                    "path": {"type": "string", "description": "Folder to search (default: the root)"},
                },
                "required": ["pattern"],
                "additionalProperties": false,
            }),
            read_only: true,
        }
    }

    async fn run(&self, input: Value, workspace: &Workspace) -> ToolOutput {
        run_blocking(input, workspace, glob).await
    }
}

fn glob(input: Input, workspace: &Workspace, cancel: &Cancel) -> Result<ToolOutput, ToolOutput> {
    let base = workspace.resolve(&input.path.unwrap_or_default())?;
    if base.is_file {
        return Err(failure(&format!(
            "{} is a file, but `path` must be a folder.",
            show_path(&base.path)
        )));
    }
    let mut pattern = Pattern::parse(&input.pattern, workspace)?;
    let folder = pattern.take_folder();
    let matcher = compile([pattern.to_glob()?])?;
    let max_depth = pattern.max_depth();

    let (found, gaps) = (Shortlist::new(MAX_GLOB_PATHS), Gaps::default());
    match workspace.resolve(&if pattern.from_root {
        folder.to_owned()
    } else {
        base.path.join(folder)
    }) {
        Ok(start) if !start.is_file => {
            let enters = |path: &Path| {
                max_depth.is_none_or(|most| below(&start.path, path).iter().count() <= most)
            };
            let visit = |entry: Entry<'_>| {
                if matcher.is_match(below(&start.path, &entry.path))
                    && is_readable_file(&entry, workspace)
                {
                    found.offer(entry.path.into_os_string());
                }
            };
            Walk { honour_ignore_files: false, enters: &enters, gaps: &gaps, cancel }
                .run(&start, || visit);
        }
        // The folder came from the pattern, so its absence only means that nothing matches.
        Ok(_) | Err(FileError::NotFound(_) | FileError::Special(_)) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(report(found, gaps))
}

/// A link is listed only if Read would follow it to a file.
fn is_readable_file(entry: &Entry<'_>, workspace: &Workspace) -> bool {
    !entry.is_link || workspace.resolve(&entry.path).is_ok_and(|target| target.is_file)
}

fn report(found: Shortlist<OsString>, gaps: Gaps) -> ToolOutput {
    let (paths, total) = found.finish();
    let mut page = Page::new(0, MAX_GLOB_PATHS);
    for path in &paths {
        page.offer(|| show_path(path.as_ref()));
    }
    let shown = page.lines();
    let cut = (shown < total)
        .then(|| format!("Showing the first {shown} of {total} files. Narrow the pattern or the path to see others."));
    let text = if total == 0 { "No files found".to_owned() } else { page.into_text() };
    ToolOutput::ok(with_notes(text, cut.into_iter().chain(gaps.into_note())))
        .with_data(json!({"numFiles": shown, "totalMatches": total, "truncated": shown < total}))
}
