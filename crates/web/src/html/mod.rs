//! Turns HTML into Markdown, away from the async threads.

mod parse;
mod table;

use std::{sync::Arc, thread};

use htmd::{
    HtmlToMarkdown,
    options::{BulletListMarker, NestingDepthLimit, Options},
};
use tokio::sync::{Semaphore, oneshot};

use crate::{
    error::FetchError,
    limits::{MAX_CONVERSIONS, MAX_OPEN_ELEMENTS},
};

/// Elements whose content is not for reading.
const UNREAD: [&str; 6] = ["script", "style", "noscript", "template", "iframe", "svg"];

/// Misnested tags can make a tree deeper than the elements that were ever open at once.
const MAX_TREE_DEPTH: usize = 2 * MAX_OPEN_ELEMENTS;

/// The converter recurses once for each level of the tree. Only what is used takes memory.
const STACK_BYTES: usize = MAX_TREE_DEPTH * 32 * 1024;

pub(crate) struct Converter {
    slots: Arc<Semaphore>,
}

impl Converter {
    pub(crate) fn new() -> Self {
        Self { slots: Semaphore::new(MAX_CONVERSIONS).into() }
    }

    /// Dropping the future stops the parser. Unlike a blocking task, the thread cannot delay the program's exit.
    pub(crate) async fn markdown(&self, html: String) -> Result<String, FetchError> {
        let slot = self.slots.clone().acquire_owned().await.map_err(|_| FetchError::Stopped)?;
        let (sender, answer) = oneshot::channel();
        let work = move || {
            let converted = convert(&html, &|| sender.is_closed());
            let _ = sender.send(converted);
            drop(slot);
        };
        thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(work)
            .map_err(FetchError::Conversion)?;
        answer.await.map_err(|_| FetchError::Stopped)?
    }
}

fn convert(html: &str, is_abandoned: &dyn Fn() -> bool) -> Result<String, FetchError> {
    let document = parse::document(html, is_abandoned)?;
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_TREE_DEPTH),
        ..Options::default()
    };
    let builder = HtmlToMarkdown::builder().options(options).skip_tags(UNREAD.to_vec());
    table::with_handlers(builder).build().convert(&document).map_err(FetchError::Conversion)
}
