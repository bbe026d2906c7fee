//! Walks the statements of a syntax tree. A short list of node kinds is accepted, and the rest is not understood.
//!
//! The walk accounts for every byte of the source, because the grammar skips some text that Bash does not.

use std::ops::Range;

use tree_sitter::Node;

use super::{
    script::{Context, Script, Step},
    variables::{SETS_EXECUTED, is_executed},
    word::{Quoting, Word, is_local_variable, lex},
};

pub(super) const MISREAD: &str = "it can be read in two ways";
pub(super) const NOT_ANALYSED: &str = "it has syntax that is not analysed";

pub(super) struct Walker<'a> {
    pub(super) script: &'a mut Script,
    pub(super) source: &'a str,
    root: Node<'a>,
    /// How far the source is accounted for.
    pub(super) at: usize,
    /// Whether the last thing read was a command that more words could continue.
    pub(super) open: bool,
}

/// What lies between two tokens, once the continued lines are joined.
#[derive(PartialEq)]
pub(super) enum Gap {
    None,
    Blank,
    Line,
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

impl<'a> Walker<'a> {
    pub(super) fn walk(script: &'a mut Script, source: &'a str, root: Node<'a>, context: Context) {
        if root.has_error() {
            script.unclear("it does not parse");
        }
        let mut walker = Self { script, source, root, at: 0, open: false };
        walker.statement(root, &[], context);
        walker.pass(source.len()..source.len());
    }

    /// The grammar hangs the redirections of a chain's last command on the whole chain, so they are handed down.
    pub(super) fn statement(&mut self, node: Node<'a>, redirects: &[Node<'a>], context: Context) {
        let compound = matches!(node.kind(), "list" | "pipeline" | "redirected_statement");
        if !self.script.admits(context, 0, if compound { node.byte_range().len() } else { 0 }) {
            return;
        }
        if compound {
            let text = self.text(node.byte_range());
            self.script.statements.push(text.into());
        }
        let (parts, mut inner) = (children(node), context.inner());
        match node.kind() {
            "command"
            | "declaration_command"
            | "unset_command"
            | "test_command"
            | "variable_assignment"
            | "variable_assignments" => {
                self.simple(&[&[node], redirects].concat(), context);
            }
            "file_redirect" | "herestring_redirect" => self.simple(&[node], context),
            "redirected_statement" => {
                inner.decisive = context.decisive;
                match parts.split_first() {
                    Some((body, own)) if !body.kind().ends_with("_redirect") => {
                        self.statement(*body, &[own, redirects].concat(), inner);
                    }
                    _ => self.simple(&[&parts, redirects].concat(), inner),
                }
            }
            "list" | "pipeline" | "negated_command" => {
                inner.decisive = context.decisive && parts.iter().any(|part| part.kind() == "&&");
                inner.unordered |= node.kind() == "pipeline";
                for (index, part) in parts.iter().enumerate() {
                    self.statement(
                        *part,
                        if index + 1 == parts.len() { redirects } else { &[] },
                        inner,
                    );
                }
            }
            "program" => {
                for part in parts {
                    inner.decisive = context.decisive;
                    self.statement(part, &[], inner);
                    if context.decisive {
                        self.script.steps.push(Step::Rejoin);
                    }
                }
            }
            "comment" => self.comment(node),
            _ if !node.is_named() => self.keyword(node),
            _ => self.block(node, redirects, inner),
        }
    }

    fn block(&mut self, node: Node<'a>, redirects: &[Node<'a>], mut inner: Context) {
        match node.kind() {
            "for_statement" | "while_statement" => inner.unordered = true,
            "subshell" => self.script.irregular("a subshell"),
            "compound_statement" | "do_group" | "if_statement" | "elif_clause" | "else_clause"
            | "case_statement" | "case_item" => {}
            "function_definition" => self.script.unclear("it defines a function"),
            _ => self.script.unclear(NOT_ANALYSED),
        }
        let first = self.script.steps.len();
        let mut cursor = node.walk();
        let values: Vec<_> = node.children_by_field_name("value", &mut cursor).collect();
        let mut values = values.into_iter().peekable();
        for part in children(node) {
            if values.next_if_eq(&part).is_some() {
                self.pass(part.byte_range());
                let value = self.word(part.byte_range(), Quoting::None, inner);
                let lists = !value.is_literal() || value.text.contains(['*', '?', '[']);
                if lists && node.kind() == "for_statement" {
                    self.script.irregular("a loop over names that are not spelt out");
                }
            } else if node.kind() == "for_statement" && part.kind() == "variable_name" {
                self.pass(part.byte_range());
                let name = self.text(part.byte_range());
                if is_executed(name) {
                    self.script.unclear(SETS_EXECUTED);
                } else if !is_local_variable(name) {
                    self.script.irregular("a loop that sets an environment variable");
                }
            } else {
                self.statement(part, &[], inner);
            }
        }
        if !redirects.is_empty() {
            // The files are opened before the block runs, and so before any `cd` in it.
            let body = self.script.steps.len() - first;
            self.open = false;
            self.simple(redirects, inner);
            self.script.steps[first..].rotate_left(body);
        }
    }

    pub(super) fn keyword(&mut self, node: Node<'a>) {
        let gap = self.pass(node.byte_range());
        let is_word =
            node.kind().starts_with(|c: char| c.is_ascii_alphabetic() || "{}!".contains(c));
        if is_word && self.open && gap != Gap::Line {
            self.script.unclear(MISREAD);
        }
        self.open = false;
        match node.kind() {
            "&" => self.script.irregular("a background job"),
            "||" => self.script.steps.push(Step::Rejoin),
            "((" | "select" => self.script.unclear(NOT_ANALYSED),
            _ => {}
        }
    }

    fn comment(&mut self, node: Node<'a>) {
        let after_word = !self.text(0..self.at).ends_with([';', '&', '|', '(']) && self.at > 0;
        if self.pass(node.byte_range()) == Gap::None && after_word {
            self.script.unclear(MISREAD);
        }
    }

    /// Moves past a token, and checks that only white space came before it.
    pub(super) fn pass(&mut self, token: Range<usize>) -> Gap {
        let gap = self.text(self.at..token.start).replace("\\\n", "");
        if gap.contains(|c| !matches!(c, ' ' | '\t' | '\n')) {
            self.script.unclear(MISREAD);
        }
        self.at = token.end;
        match gap.as_str() {
            "" => Gap::None,
            gap if gap.contains('\n') => Gap::Line,
            _ => Gap::Blank,
        }
    }

    /// Reads a word, and adds the steps of its substitutions.
    pub(super) fn word(&mut self, range: Range<usize>, quoting: Quoting, context: Context) -> Word {
        let raw = self.text(range.clone());
        if !self.script.admits(context, 1, raw.len()) {
            return Word::default();
        }
        let root = self.root;
        let substitution_end = |offset: usize| {
            let start = range.start + offset;
            let node = root.named_descendant_for_byte_range(start, start + 2)?;
            let opens_here = node.child(0)?.end_byte() == start + 2;
            let found = opens_here && node.kind().ends_with("_substitution");
            found.then(|| node.end_byte() - range.start)
        };
        let lexed = lex(raw, quoting, &substitution_end);
        if let Some(cause) = lexed.unclear {
            self.script.unclear(cause);
        }
        for source in lexed.scripts {
            self.script.irregular("a substitution");
            self.script.add(&source, context.inner());
        }
        lexed.word
    }

    pub(super) fn text(&mut self, range: Range<usize>) -> &'a str {
        self.source.get(range).unwrap_or_else(|| {
            self.script.unclear(MISREAD);
            ""
        })
    }
}
