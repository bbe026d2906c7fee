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
use crate::tool::{failure, object_schema};
use crate::walk::{Entry, Gaps, Walk, below};
use crate::{FileError, Tool, ToolContext, Workspace};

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
            description: "Find files by name, hidden and git-ignored ones too. Gives sorted paths."
                .into(),
            input_schema: object_schema(
                json!({
                    "pattern": {
                        "type": "string",
                        "description": "Such as src/**/*.{ts,tsx}. With no slash it matches at any depth; ./* lists one folder",
                    },
                    "path": {"type": "string", "description": "Folder (default: the root)"},
                }),
                &["pattern"],
            ),
            read_only: true,
        }
    }

    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput {
        run_blocking(input, context, glob).await
    }
}

fn glob(input: Input, context: &ToolContext, cancel: &Cancel) -> Result<ToolOutput, ToolOutput> {
    let workspace = &context.workspace;
    let base = workspace.resolve(&input.path.unwrap_or_default())?;
    if base.is_file {
        return Err(failure(&format!(
            "{} is a file, but `path` must be a folder.",
            show_path(&base.path)
        )));
    }
    let mut pattern = Pattern::parse(&input.pattern, workspace)?;
    let folder = pattern.take_folder(&base.path);
    let matcher = compile([pattern.to_glob()?])?;
    let max_depth = pattern.max_depth();

    let (found, gaps) = (Shortlist::new(MAX_GLOB_PATHS), Gaps::default());
    match workspace.resolve(&folder) {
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
            Walk { workspace, honour_ignore_files: false, enters: &enters, gaps: &gaps, cancel }
                .run(&start, || visit);
        }
        // The folder came from the pattern, so its absence only means that nothing matches.
        Ok(_) | Err(FileError::NotFound(_) | FileError::Special(_)) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(report(found, gaps))
}

/// A link is listed only if Read would follow it to a file that is not hidden.
fn is_readable_file(entry: &Entry<'_>, workspace: &Workspace) -> bool {
    !entry.is_link
        || workspace
            .resolve(&entry.path)
            .is_ok_and(|target| target.is_file && !workspace.hides_way_to(&target.path))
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
