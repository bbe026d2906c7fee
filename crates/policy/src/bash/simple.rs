//! Reads one simple command: its words, redirections and here-document.

use std::ops::Range;

use tree_sitter::Node;

use super::{
    script::{Context, Step},
    syntax::{Gap, MISREAD, Walker, children},
    word::{Quoting, Word},
};

/// Files that take output without a write to the disk.
const SINKS: [&str; 3] = ["/dev/null", "/dev/stdout", "/dev/stderr"];

/// A command's tokens in the order of the source, whatever the grammar hung them on.
#[derive(Default)]
struct Tokens<'a> {
    list: Vec<Token>,
    here_document: Option<Node<'a>>,
    /// What stands between a here-document's command and its body, or in place of arguments.
    followers: Vec<Node<'a>>,
}

struct Token {
    range: Range<usize>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Word,
    Redirect,
    /// A descriptor's number, a delimiter, or an operator of `[[ ]]`.
    Other,
}

impl<'a> Tokens<'a> {
    fn of(nodes: &[Node<'a>]) -> Self {
        let mut tokens = Self::default();
        let mut pending: Vec<_> = nodes.iter().rev().map(|node| (*node, "")).collect();
        let mut in_double_brackets = false;
        while let Some((node, parent)) = pending.pop() {
            let kind = match node.kind() {
                "heredoc_body" | "heredoc_end" => continue,
                _ if !tokens.followers.is_empty() => None,
                "subshell" | "pipeline" | "comment" => None,
                "&&" | "||" if parent == "heredoc_redirect" => None,
                "command"
                | "declaration_command"
                | "unset_command"
                | "variable_assignments"
                | "test_command"
                | "unary_expression"
                | "binary_expression"
                | "file_redirect"
                | "parenthesized_expression"
                | "herestring_redirect"
                | "heredoc_redirect" => {
                    if node.kind() == "heredoc_redirect" {
                        tokens.here_document = Some(node);
                    }
                    pending
                        .extend(children(node).into_iter().rev().map(|part| (part, node.kind())));
                    continue;
                }
                "file_descriptor" | "heredoc_start" | "<<" | "<<-" | "<&-" | ">&-"
                    if parent.ends_with("_redirect") =>
                {
                    Some(Kind::Other)
                }
                "&&" | "||" | "(" | ")" | "<" | ">" if in_double_brackets => Some(Kind::Other),
                _ if !node.is_named() && parent.ends_with("_redirect") => Some(Kind::Redirect),
                other => {
                    in_double_brackets = (in_double_brackets || other == "[[") && other != "]]";
                    Some(Kind::Word)
                }
            };
            match kind {
                Some(kind) => tokens.list.push(Token { range: node.byte_range(), kind }),
                None => tokens.followers.push(node),
            }
        }
        tokens
    }
}

impl<'a> Walker<'a> {
    pub(super) fn simple(&mut self, nodes: &[Node<'a>], context: Context) {
        let Tokens { list, here_document, followers } = Tokens::of(nodes);
        let (mut words, mut input) = (Vec::new(), None);
        let mut tokens = self.join(list).into_iter().peekable();
        while let Some(token) = tokens.next() {
            match token.kind {
                Kind::Word => words.push(self.word(token.range, Quoting::None, context)),
                Kind::Redirect => match tokens.next_if(|next| next.kind == Kind::Word) {
                    Some(file) => {
                        let operator = self.text(token.range);
                        let file = self.word(file.range, Quoting::None, context);
                        input = self.redirect(operator, file).or(input);
                    }
                    None => self.script.unclear(MISREAD),
                },
                Kind::Other => {}
            }
        }
        let body = here_document.and_then(|node| self.here_document(node, context));
        self.script.run(words, body.as_ref().or(input.as_ref()), context);

        let (header_end, mut inner) = (self.at, context.inner());
        inner.unordered = true;
        self.open = followers.is_empty();
        if !followers.is_empty() && here_document.is_none() {
            self.script.unclear(MISREAD);
        }
        for follower in followers {
            self.statement(follower, &[], inner);
        }
        if let Some(node) = here_document {
            let rest = self.text(header_end..node.end_byte());
            let line_end = header_end + rest.find('\n').unwrap_or_default();
            self.pass(line_end..node.end_byte());
            self.open = true;
        }
    }

    /// Checks the gaps between tokens, and joins those that Bash reads as one word.
    fn join(&mut self, tokens: Vec<Token>) -> Vec<Token> {
        let mut joined: Vec<Token> = Vec::new();
        for token in tokens {
            let gap = self.pass(token.range.clone());
            let redirects = self.text(token.range.clone()).starts_with(['<', '>']);
            match joined.last_mut() {
                None if self.open && gap != Gap::Line => self.script.unclear(MISREAD),
                Some(_) if gap == Gap::Line => self.script.unclear(MISREAD),
                Some(last) if gap == Gap::None && last.kind == Kind::Word => {
                    if token.kind == Kind::Word {
                        last.range.end = token.range.end;
                        continue;
                    }
                    let text = self.text(last.range.clone());
                    if redirects && text.bytes().all(|byte| byte.is_ascii_digit()) {
                        last.kind = Kind::Other;
                    } else if !redirects || (text.starts_with('{') && text.ends_with('}')) {
                        // `{name}>file` assigns to a variable, and in `a2>file` the 2 is no descriptor.
                        self.script.unclear(MISREAD);
                    }
                }
                _ => {}
            }
            joined.push(token);
        }
        joined
    }

    /// Adds a redirection's step, or gives back the text of a here-string.
    fn redirect(&mut self, operator: &str, file: Word) -> Option<Word> {
        let is_descriptor = file.text.trim_end_matches('-').bytes().all(|b| b.is_ascii_digit());
        match operator {
            "<<<" => return Some(self.as_input(file)),
            "<&" | ">&" if is_descriptor => {}
            "<" if file.text == "/dev/null" => {}
            "<" | "<&" => self.script.steps.push(Step::Read(file)),
            _ if SINKS.contains(&file.text.as_str()) => {}
            _ => self.script.steps.push(Step::Write(file)),
        }
        None
    }

    /// Reads the body, and checks that it ends where Bash would end it.
    fn here_document(&mut self, node: Node<'a>, context: Context) -> Option<Word> {
        let parts = children(node);
        let start = parts.iter().find(|part| part.kind() == "heredoc_start")?;
        let written = self.text(start.byte_range());
        let quoted = |quote| written.strip_prefix(quote)?.strip_suffix(quote);
        let delimiter =
            quoted('\'').or(quoted('"')).or(written.strip_prefix('\\')).unwrap_or(written);
        let strips_tabs = parts.iter().any(|part| part.kind() == "<<-");

        let first = self.at + self.source.get(self.at..)?.find('\n')? + 1;
        let (mut end, mut closed_at) = (first, None);
        for line in self.source[first..].split('\n') {
            if delimiter == if strips_tabs { line.trim_start_matches('\t') } else { line } {
                closed_at = Some(end + line.len());
                break;
            }
            end = self.source.len().min(end + line.len() + 1);
        }
        let (body, expands) = (&self.source[first..end], delimiter == written);
        let continued =
            self.source[..first].ends_with("\\\n") || (expands && body.contains("\\\n"));
        let plain = delimiter.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        if !plain || continued || closed_at != Some(node.end_byte()) {
            self.script.unclear("the end of a here-document is in doubt");
        }
        if !expands {
            return Some(Word::literal(body));
        }
        let body = self.word(first..end, Quoting::HereDocument, context);
        Some(self.as_input(body))
    }

    fn as_input(&mut self, text: Word) -> Word {
        if text.private {
            self.script.irregular("an environment variable as its input");
        }
        text
    }
}
