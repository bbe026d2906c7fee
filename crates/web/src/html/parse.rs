//! Parses HTML within limits.
//!
//! The standard's algorithm takes time by the square of the nesting, and copies unclosed formatting tags into every
//! later paragraph. So a filter sits between the tokenizer and the tree builder.

use std::cell::Cell;

use html5ever::{
    Attribute, TokenizerResult,
    tokenizer::{BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer},
    tree_builder::{Tracer, TreeBuilder},
};
use markup5ever_rcdom::{Handle, NodeData, RcDom};

use super::UNREAD;
use crate::{
    error::FetchError,
    limits::{MAX_ATTRIBUTE_BYTES, MAX_MARKUP_BYTES, MAX_OPEN_ELEMENTS},
};

/// How much is parsed between looks at whether anybody still waits.
const CHUNK_BYTES: usize = 4_096;
/// What a node counts for, besides its attributes.
const NODE_BYTES: usize = 64;
/// What each quotation or list item adds to each line in it.
const INDENT_BYTES: usize = 4;
/// The attributes that show in Markdown.
const KEPT_ATTRIBUTES: [&str; 6] = ["href", "src", "alt", "title", "class", "start"];

pub(super) fn document(html: &str, is_abandoned: &dyn Fn() -> bool) -> Result<Handle, FetchError> {
    let builder = TreeBuilder::new(RcDom::default(), Default::default());
    let filter = Filter { builder, open: Cell::default(), markup_bytes: Cell::new(0) };
    let tokenizer = Tokenizer::new(filter, Default::default());
    let (queue, mut rest) = (BufferQueue::default(), html);
    while !rest.is_empty() {
        let chunk;
        (chunk, rest) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
        queue.push_back(chunk.into());
        while !matches!(tokenizer.feed(&queue), TokenizerResult::Done) {}
        if tokenizer.sink.markup_bytes.get() > MAX_MARKUP_BYTES || is_abandoned() {
            return Err(FetchError::TooComplex);
        }
    }
    tokenizer.end();
    Ok(tokenizer.sink.builder.sink.document.clone())
}

struct Filter {
    builder: TreeBuilder<Handle, RcDom>,
    open: Cell<Open>,
    /// An estimate of all that the tags have added to the text.
    markup_bytes: Cell<usize>,
}

/// The elements that the tree builder holds.
#[derive(Clone, Copy, Default)]
struct Open {
    count: usize,
    bytes: usize,
    indents: usize,
}

impl Filter {
    fn is_too_deep(&self, tag: &Tag) -> bool {
        // Without its tag a script would pass for text.
        let grace = if UNREAD.contains(&&*tag.name) { UNREAD.len() } else { 0 };
        self.open.get().count >= MAX_OPEN_ELEMENTS + grace
    }
}

impl TokenSink for Filter {
    type Handle = Handle;

    fn process_token(&self, mut token: Token, line: u64) -> TokenSinkResult<Handle> {
        let (own_bytes, lines) = match &mut token {
            _ if self.markup_bytes.get() > MAX_MARKUP_BYTES => return TokenSinkResult::Continue,
            Token::ParseError(_) | Token::CommentToken(_) => return TokenSinkResult::Continue,
            Token::TagToken(tag) if tag.kind == TagKind::StartTag => {
                if self.is_too_deep(tag) {
                    return TokenSinkResult::Continue;
                }
                tag.attrs.retain(is_kept);
                (NODE_BYTES, 2)
            }
            Token::CharacterTokens(text) => (0, text.matches('\n').count()),
            _ => (0, 1),
        };
        let result = self.builder.process_token(token, line);
        let census = Census::default();
        self.builder.trace_handles(&census);
        let (before, now) = (self.open.replace(census.0.get()), census.0.get());
        let grown = now.bytes.saturating_sub(before.bytes).max(own_bytes);
        self.markup_bytes.update(|bytes| bytes + grown + lines * now.indents * INDENT_BYTES);
        result
    }

    fn end(&self) {
        self.builder.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

fn is_kept(attribute: &Attribute) -> bool {
    KEPT_ATTRIBUTES.contains(&&*attribute.name.local)
        && attribute.value.len() <= MAX_ATTRIBUTE_BYTES
}

#[derive(Default)]
struct Census(Cell<Open>);

impl Tracer for Census {
    type Handle = Handle;

    fn trace_handle(&self, node: &Handle) {
        let NodeData::Element { name, attrs, .. } = &node.data else { return };
        let attribute_bytes: usize = attrs.borrow().iter().map(|kept| kept.value.len()).sum();
        self.0.update(|open| Open {
            count: open.count + 1,
            bytes: open.bytes + NODE_BYTES + attribute_bytes,
            indents: open.indents + usize::from(matches!(&*name.local, "blockquote" | "li")),
        });
    }
}
