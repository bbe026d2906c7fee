//! The one comment that says how the latest review stands.

use fleet_review::{
    Earlier, FileStatus, Report, Side, Standing, counted,
    markdown::{code, inline, prose},
};

use crate::{
    comment::{MAX_TITLE_BYTES, short},
    memory::Memory,
    secrets::Secrets,
};

/// The room for findings, and for each list of files.
const FINDINGS_BYTES: usize = 10_000;
const LIST_BYTES: usize = 3_000;
const MAX_REMARK_BYTES: usize = 400;

/// The summary for `memory.head`. Without a report it shows only what was known before.
pub(crate) fn text(
    headline: &str,
    memory: &Memory,
    report: Option<&Report>,
    secrets: &Secrets,
) -> String {
    let remark = |text: &str| inline(&secrets.redact_within(text, MAX_REMARK_BYTES));
    let mut out =
        format!("{}\n\n### Fleet review of `{}`\n\n", memory.to_marker(), short(&memory.head));
    out += &format!("**{}**\n", remark(headline));
    let files = |heading, status| {
        let files = report.iter().flat_map(|report| &report.files);
        let row = |file: &fleet_review::FileReport| {
            format!("- {}: {}\n", code(&file.label()), remark(file.reason.as_deref().unwrap_or("")))
        };
        section(heading, files.filter(|file| file.status == status).map(row).collect(), LIST_BYTES)
    };
    out += &files("Not reviewed", FileStatus::Unreviewed);

    let mut open: Vec<_> = memory.with(Standing::Open).collect();
    open.sort_by_key(|record| std::cmp::Reverse(record.finding.severity));
    let (commented, listed): (Vec<_>, Vec<_>) = open.into_iter().partition(|it| it.is_inline);
    let in_full = |it: &Earlier| format!("{}\n{}\n", title_line(it), prose(&it.body));
    let rows = commented.iter().map(|record| format!("- {}", title_line(&record.finding)));
    out += &section("Open, with a comment", rows.collect(), LIST_BYTES);
    let rows = listed.iter().map(|record| in_full(&record.finding));
    out += &section("Open, without a comment", rows.collect(), FINDINGS_BYTES);
    let doubtful = report.iter().flat_map(|it| it.all_findings()).filter(|it| !it.verified);
    let rows = doubtful.map(|finding| {
        let title = secrets.redact_within(&finding.title, MAX_TITLE_BYTES);
        format!("- {}", title_line(&Earlier { title, ..finding.into() }))
    });
    out += &section("Not verified", rows.collect(), LIST_BYTES);
    out += &files("Skipped", FileStatus::Skipped);

    let [open, fixed, dismissed] = [Standing::Open, Standing::Fixed, Standing::Dismissed]
        .map(|standing| memory.with(standing).count());
    out += &format!("\nFindings: {open} open, {fixed} fixed, {dismissed} dismissed.\n");
    if let Some(report) = report {
        let reviewed = report.files.iter().filter(|file| file.status == FileStatus::Reviewed);
        let unchanged = reviewed.filter(|file| file.reason.is_some()).count();
        let reused = format!("Unchanged since an earlier review: {}.", counted(unchanged, "file"));
        let total = format!("All published reviews of this change: {}.", memory.spent);
        let notes = report.summary.notes.iter().cloned().chain((unchanged > 0).then_some(reused));
        let rows = [report.cost_line(), total].into_iter().chain(notes);
        out += &within(rows.map(|note| format!("\n{}\n", remark(&note))).collect(), LIST_BYTES / 2);
    }
    out
}

fn title_line(Earlier { severity, path, line, side, title, .. }: &Earlier) -> String {
    let removed = if *side == Side::Old { " (removed line)" } else { "" };
    format!("**{severity}** {}{removed}: {}\n", code(&format!("{path}:{line}")), inline(title))
}

fn section(heading: &str, rows: Vec<String>, room: usize) -> String {
    match rows.len() {
        0 => String::new(),
        count => format!("\n#### {heading} ({count})\n\n{}", within(rows, room)),
    }
}

/// Whole rows only, since a cut could leave a fence open and the text after it unescaped.
fn within(rows: Vec<String>, room: usize) -> String {
    let (mut out, mut left_out) = (String::new(), 0);
    for row in rows {
        if out.len() + row.len() <= room { out += &row } else { left_out += 1 }
    }
    out.extend((left_out > 0).then(|| format!("\nAnd {left_out} more, in the full report.\n")));
    out
}
