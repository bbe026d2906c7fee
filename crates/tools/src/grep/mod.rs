//! The Grep tool: searches file contents.

mod content;
mod filter;
mod input;
mod scanner;
mod survey;

use std::path::Path;

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde_json::{Value, json};

use self::content::show_lines;
use self::filter::Filter;
use self::input::{Input, Mode, Query};
use self::survey::{Survey, survey};
use crate::blocking::{Cancel, run_blocking};
use crate::limits::MAX_PAGED_FILES;
use crate::page::{Page, counted, show_path, with_notes};
use crate::walk::Gaps;
use crate::{Tool, ToolContext};

/// Searches file contents with a regular expression.
pub(crate) struct Grep;

#[async_trait]
impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        input::spec()
    }

    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput {
        run_blocking(input, context, grep).await
    }
}

fn grep(input: Input, context: &ToolContext, cancel: &Cancel) -> Result<ToolOutput, ToolOutput> {
    let workspace = &context.workspace;
    let start = workspace.resolve(input.path.as_deref().unwrap_or(Path::new("")))?;
    let filter = Filter::new(&input, &start.path, workspace)?;
    let (query, gaps) = (input.query()?, Gaps::default());
    let survey = survey(&query, &filter, &start, workspace, &gaps, cancel)?;

    let mut page = Page::new(query.offset, query.max_lines);
    let files = survey.first.iter().map(|(path, count)| (Path::new(path), count));
    match query.mode {
        Mode::Content => {
            show_lines(&mut page, files.map(|(path, _)| path), &query, workspace, &gaps, cancel)
        }
        Mode::FilesWithMatches => files.for_each(|(path, _)| _ = page.offer(|| show_path(path))),
        Mode::Count => files
            .for_each(|(path, count)| _ = page.offer(|| format!("{}:{count}", show_path(path)))),
    }

    let notes = paging_note(&query, &survey, &page).into_iter().chain(gaps.into_note());
    let facts = facts(query.mode, &survey, &page);
    Ok(ToolOutput::ok(with_notes(body(query.mode, &survey, page), notes)).with_data(facts))
}

fn body(mode: Mode, survey: &Survey, page: Page) -> String {
    match mode {
        Mode::FilesWithMatches if survey.files == 0 => "No files found".to_owned(),
        Mode::Content | Mode::Count if survey.files == 0 => "No matches found".to_owned(),
        _ if page.lines() == 0 => String::new(),
        Mode::FilesWithMatches => {
            format!("Found {}\n{}", counted(survey.files, "file"), page.into_text())
        }
        Mode::Count => format!("{}\n\nFound {}.", page.into_text(), totals(survey)),
        Mode::Content => page.into_text(),
    }
}

fn totals(survey: &Survey) -> String {
    format!(
        "{} across {}",
        counted(survey.matches, "total occurrence"),
        counted(survey.files, "file")
    )
}

/// Says what the page leaves out and how to get it.
fn paging_note(query: &Query, survey: &Survey, page: &Page) -> Option<String> {
    let whole = match query.mode {
        Mode::Content => totals(survey),
        Mode::FilesWithMatches | Mode::Count => counted(survey.files, "file"),
    };
    if page.overflowed() {
        let (first, last) = (query.offset + 1, query.offset + page.lines());
        Some(format!(
            "Showing results {first}-{last} for {whole}. Use offset={last} to continue, or narrow the search."
        ))
    } else if survey.first.len() < survey.files {
        Some(format!(
            "Found {whole}, but only the first {MAX_PAGED_FILES} files can be shown. Narrow the search."
        ))
    } else if page.lines() == 0 && survey.files > 0 {
        Some(format!("Found {whole}, but there is nothing to show at offset={}.", query.offset))
    } else {
        None
    }
}

fn facts(mode: Mode, survey: &Survey, page: &Page) -> Value {
    let truncated = page.overflowed() || survey.first.len() < survey.files;
    let mut facts = json!({"mode": mode, "numFiles": survey.files, "truncated": truncated});
    if mode != Mode::FilesWithMatches {
        facts["numMatches"] = survey.matches.into();
    }
    if mode == Mode::Content {
        facts["numLines"] = page.lines().into();
    }
    facts
}
