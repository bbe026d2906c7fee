//! Reports and plans for people. Colour is used only on a terminal.

use std::fmt::Write;

use console::style;
use fleet_review::{
    FileStatus, Finding, Outline, Report, Severity, Side, Status, counted, visible,
};

pub(crate) fn report(report: &Report) -> String {
    let mut out = String::new();
    report.findings.iter().for_each(|finding| write_finding(&mut out, finding));
    if !report.summary.findings.is_empty() {
        let _ = writeln!(out, "{}\n", style("Outside the diff").bold());
        report.summary.findings.iter().for_each(|finding| write_finding(&mut out, finding));
    }
    if !report.dropped.is_empty() {
        let _ = writeln!(out, "{}", style("Dropped").bold());
        for dropped in &report.dropped {
            let line =
                format!("{}:{} {} ({})", dropped.path, dropped.line, dropped.title, dropped.reason);
            let _ = writeln!(out, "  - {}", style(visible(&line)).dim());
        }
        out.push('\n');
    }
    for (heading, status) in
        [("Skipped", FileStatus::Skipped), ("Not reviewed", FileStatus::Unreviewed)]
    {
        for (reason, paths) in report.files_by_reason(status) {
            let _ = writeln!(out, "{} ({})", style(heading).bold(), visible(reason));
            out.extend(paths.into_iter().map(|path| format!("  - {}\n", visible(&path))));
            out.push('\n');
        }
    }
    out.extend(report.summary.notes.iter().map(|note| visible(note) + "\n"));
    let headline = style(report.headline()).bold();
    let _ = match report.status {
        Status::Complete => writeln!(out, "{}", headline.green()),
        Status::Partial | Status::Failed => writeln!(out, "{}", headline.red()),
    };
    out.extend(report.advice.iter().map(|advice| format!("{advice}\n")));
    out + &report.cost_line() + "\n"
}

fn write_finding(out: &mut String, finding: &Finding) {
    let severity = style(finding.severity.to_string().to_uppercase()).bold();
    let severity = match finding.severity {
        Severity::Critical | Severity::High => severity.red(),
        Severity::Medium => severity.yellow(),
        Severity::Low => severity.cyan(),
    };
    let removed = if finding.side == Side::Old { " (removed line)" } else { "" };
    let _ = writeln!(out, "{severity} {}", style(visible(&finding.title)).bold());
    let reviewers = style(format!("from {}", finding.reviewers.join(", "))).dim();
    let _ =
        writeln!(out, "  at {}:{}{removed}  {reviewers}\n", visible(&finding.path), finding.line);
    let width = finding.excerpt.last().map_or(0, |last| last.line.to_string().len());
    for row in &finding.excerpt {
        let text = format!("{:>width$} │ {}", row.line, visible(&row.text));
        let _ = if row.line == finding.line {
            writeln!(out, "  > {text}")
        } else {
            writeln!(out, "    {}", style(text).dim())
        };
    }
    out.push('\n');
    // The margin keeps a model's line from passing for a command to a CI system, which ignores plain indentation.
    out.extend(finding.body.lines().map(|line| format!("  │ {}\n", visible(line))));
    if !finding.verified {
        let _ = writeln!(
            out,
            "  {} {}",
            style("Not verified:").yellow(),
            visible(&finding.verification)
        );
    }
    out.push('\n');
}

pub(crate) fn outline(outline: &Outline) -> String {
    let mut out = String::new();
    for (number, part) in (1..).zip(&outline.parts) {
        let size =
            format!("{}, {} KB", counted(part.files.len(), "file"), part.bytes.div_ceil(1_000));
        let _ = writeln!(
            out,
            "{} ({size}): {}",
            style(format!("Part {number}")).bold(),
            part.reviewers.join(", ")
        );
        out.extend(part.files.iter().map(|path| format!("  - {}\n", visible(path))));
    }
    for file in outline.files.iter().filter(|file| file.status != FileStatus::Planned) {
        let verb = if file.status == FileStatus::Skipped { "Skipped" } else { "Cannot review" };
        let _ = writeln!(
            out,
            "{verb}: {} ({})",
            visible(&file.label()),
            visible(file.reason.as_deref().unwrap_or_default())
        );
    }
    out.extend(outline.notes.iter().map(|note| visible(note) + "\n"));
    if outline.parts.is_empty() {
        return out + "Nothing to review, so nothing would be spent.\n";
    }
    let Outline { model, max_cost, verifying_reserve, diff_reading_estimate, .. } = outline;
    let _ = writeln!(
        out,
        "\nAt most {max_cost} on {model}, of which {verifying_reserve} is kept for verifying."
    );
    let _ = writeln!(
        out,
        "Giving the reviewers the diff takes about {diff_reading_estimate}; their reading and thinking come on top."
    );
    out
}
