//! Writes tables cell by cell.
//!
//! The library's own tables lose the headings of rows, and fill short rows to the longest, which a small page can
//! use to make gigabytes.

use htmd::{
    Element, HtmlToMarkdownBuilder,
    element_handler::{Context, HandlerResult, Handlers},
};

pub(super) fn with_handlers(builder: HtmlToMarkdownBuilder) -> HtmlToMarkdownBuilder {
    builder.add_handler(vec!["table"], table)
}

fn table(handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
    let mut text = String::from("\n\n");
    let mut is_first_row = true;
    // The parser puts every row in a section.
    for section in table.node.children().iter() {
        if section.tag_name() == Some("caption") {
            text += handlers.walk_children_content(&section, Context::INLINE).trim();
            text += "\n\n";
            continue;
        }
        for row in section.children().iter().filter(|row| row.tag_name() == Some("tr")) {
            let cells: Vec<_> = (row.children().iter())
                .filter(|cell| matches!(cell.tag_name(), Some("th" | "td")))
                .map(|cell| handlers.walk_children_content(&cell, Context::BLOCK).trim().to_owned())
                .collect();
            text += &format!("| {} |\n", cells.join(" | "));
            if std::mem::take(&mut is_first_row) {
                text += &format!("|{}\n", "---|".repeat(cells.len()));
            }
        }
    }
    text.push('\n');
    Some(text.into())
}
