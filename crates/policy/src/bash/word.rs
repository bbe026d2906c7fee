//! Reads one shell word: takes off its quotes and finds its expansions.
//!
//! The grammar says where a word starts and ends, and this reads it a second time by Bash's rules. Where the two
//! disagree, the command is not understood.

/// The most substitutions in one word or here-document.
const MAX_SUBSTITUTIONS: usize = 256;

/// How far ahead the end of a `[...]`, `{...}` or `${...}` is looked for. Past that, the worst is assumed.
const MAX_LOOKAHEAD_BYTES: usize = 1024;

/// Variables that are no secret.
const PUBLIC_VARIABLES: [&str; 5] = ["HOME", "PATH", "PWD", "SHELL", "USER"];

#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    /// As written.
    pub(super) raw: String,
    /// Without quotes and escapes. Expansions stay as written.
    pub(super) text: String,
    /// Where in `text` the first part stands that is known only when the command runs.
    pub(super) unknown_from: Option<usize>,
    /// Whether an expansion may turn it into any number of words of any kind.
    pub(super) splits: bool,
    /// Whether it may be replaced by file names.
    pub(super) globs: bool,
    /// Whether it holds a variable that may be a secret.
    pub(super) private: bool,
}

impl Word {
    pub(super) fn literal(text: &str) -> Self {
        Self { raw: text.into(), text: text.into(), ..Self::default() }
    }

    pub(super) fn is_literal(&self) -> bool {
        self.unknown_from.is_none()
    }

    pub(super) fn program(&self) -> String {
        self.text.rsplit('/').next().unwrap_or_default().to_ascii_lowercase()
    }

    /// The variable that it sets, if it has the form of an assignment.
    pub(super) fn assigns(&self) -> Option<&str> {
        let name = self.text.split_once('=')?.0;
        // A quote makes it a plain word, but a continued line does not.
        let unquoted = self.raw.split_once('=')?.0.replace("\\\n", "") == name;
        let name = name.strip_suffix('+').unwrap_or(name);
        let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
        (unquoted && starts_well && name.chars().all(is_name_char)).then_some(name)
    }

    /// Notes that the text from `at` on is not known.
    pub(super) fn blur(&mut self, at: usize) {
        self.unknown_from = Some(self.unknown_from.map_or(at, |first| first.min(at)));
    }
}

/// Whether a variable is, by its name, a script's own and not one that programs read.
pub(super) fn is_local_variable(name: &str) -> bool {
    let lower = !name.contains(|c: char| c.is_ascii_uppercase());
    name.len() == 1 || (lower && !name.ends_with("_proxy") && !name.starts_with("npm_"))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// A word, and what else was found in it.
#[derive(Default)]
pub(super) struct Lexed {
    pub(super) word: Word,
    /// The shell text of its substitutions.
    pub(super) scripts: Vec<String>,
    pub(super) unclear: Option<&'static str>,
}

/// How the text that is read is quoted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    None,
    Double,
    HereDocument,
}

/// Reads `raw`. `substitution_end` says where the grammar ends a substitution that starts at an offset of it.
pub(super) fn lex(
    raw: &str,
    quoting: Quoting,
    substitution_end: &dyn Fn(usize) -> Option<usize>,
) -> Lexed {
    let mut lexer = Lexer { raw, rest: raw, quoting, substitution_end, out: Lexed::default() };
    lexer.out.word.raw = raw.into();
    while let Some(c) = lexer.rest.chars().next() {
        if lexer.out.scripts.len() > MAX_SUBSTITUTIONS {
            lexer.unclear("it has too many substitutions");
            break;
        }
        lexer.step(c);
    }
    if lexer.quoting != quoting {
        lexer.unclear("a quote is not closed");
    }
    lexer.out
}

struct Lexer<'a> {
    raw: &'a str,
    rest: &'a str,
    quoting: Quoting,
    substitution_end: &'a dyn Fn(usize) -> Option<usize>,
    out: Lexed,
}

impl<'a> Lexer<'a> {
    fn step(&mut self, c: char) {
        let bare = self.quoting == Quoting::None;
        match c {
            '\\' => self.escape(),
            '`' => self.backticks(),
            '$' => self.dollar(),
            '<' | '>' if bare && self.rest[1..].starts_with('(') => self.substitution(),
            '"' if self.quoting != Quoting::HereDocument => {
                self.take(1);
                self.quoting = if bare { Quoting::Double } else { Quoting::None };
            }
            '\'' if bare => {
                let (text, rest) = self.rest[1..].split_once('\'').unwrap_or_else(|| {
                    self.unclear("a quote is not closed");
                    ("", "")
                });
                self.out.word.text.push_str(text);
                self.rest = rest;
            }
            _ => {
                if bare {
                    self.unquoted(c);
                }
                self.keep(c.len_utf8());
            }
        }
    }

    fn unquoted(&mut self, c: char) {
        let (here, after) = (self.out.word.text.len(), &self.rest[c.len_utf8()..]);
        let far = after.len() > MAX_LOOKAHEAD_BYTES;
        match c {
            ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')' => {
                self.unclear("it has an array, or a word that can be read in two ways");
            }
            '*' | '?' => self.glob(),
            '[' if far || after.contains(']') => self.glob(),
            '{' if far || is_brace_list(after) => self.glob(),
            '~' if self.rest.len() == self.raw.len()
                && !after.is_empty()
                && !after.starts_with('/') =>
            {
                self.out.word.blur(here);
            }
            _ => {}
        }
    }

    fn glob(&mut self) {
        self.out.word.globs = true;
        self.out.word.blur(self.out.word.text.len());
    }

    fn escape(&mut self) {
        self.take(1);
        match (self.rest.chars().next(), self.quoting) {
            (Some('\n'), _) => drop(self.take(1)),
            (Some(c), Quoting::None)
            | (Some(c @ ('$' | '`' | '\\')), _)
            | (Some(c @ '"'), Quoting::Double) => self.keep(c.len_utf8()),
            _ => self.out.word.text.push('\\'),
        }
    }

    fn dollar(&mut self) {
        let after = &self.rest[1..];
        match after.chars().next() {
            Some('(') if !after.starts_with("((") => self.substitution(),
            Some('(' | '[') => self.give_up("it has arithmetic, which can run commands"),
            Some('\\') if after.starts_with("\\\n") => self.give_up("a line ends with `$\\`"),
            Some('{') => match braced(&after[1..]) {
                Some((name, length)) => self.variable(name, length + 3),
                None => self.give_up("it has a complex `${...}`"),
            },
            Some('\'') if self.quoting == Quoting::None => self.ansi_c(),
            Some('"') if self.quoting == Quoting::None => drop(self.take(1)),
            Some(c) if is_name_char(c) => {
                let name = after.split(|c| !is_name_char(c)).next().unwrap_or_default();
                self.variable(name, name.len() + 1);
            }
            Some('?' | '#' | '$' | '!' | '-' | '*' | '@') => self.variable(&after[..1], 2),
            _ => self.keep(1),
        }
    }

    fn variable(&mut self, name: &str, length: usize) {
        self.out.word.private |= !is_local_variable(name) && !PUBLIC_VARIABLES.contains(&name);
        self.expansion(length);
    }

    /// Reads `$'...'`. Numeric escapes are not decoded, so they make the word unknown.
    fn ansi_c(&mut self) {
        self.take(2);
        let (word, mut chars) = (&mut self.out.word, self.rest.chars());
        while let Some(c) = chars.next() {
            match (c, if c == '\\' { chars.next() } else { None }) {
                ('\'', _) => return self.rest = chars.as_str(),
                (_, Some('n')) => word.text.push('\n'),
                (_, Some('t')) => word.text.push('\t'),
                (_, Some(c @ ('\\' | '\'' | '"'))) | (c, None) => word.text.push(c),
                (_, Some(other)) => {
                    word.blur(word.text.len());
                    word.text.extend([c, other]);
                }
            }
        }
        self.rest = "";
        self.unclear("a quote is not closed");
    }

    fn substitution(&mut self) {
        let at = self.raw.len() - self.rest.len();
        let whole = (self.substitution_end)(at).and_then(|end| self.raw.get(at..end));
        let script = whole.and_then(|text| text.get(2..)?.strip_suffix(')')).unwrap_or_else(|| {
            // The grammar missed it. A guess still lets a deny rule see the command.
            self.unclear("the end of a substitution cannot be found");
            self.rest[2..].split(')').next().unwrap_or_default()
        });
        self.out.scripts.push(script.into());
        self.expansion(script.len() + 3);
    }

    fn backticks(&mut self) {
        let (mut script, mut chars) = (String::new(), self.rest[1..].chars());
        let in_quotes = self.quoting == Quoting::Double;
        loop {
            match chars.next() {
                Some('`') => break,
                Some('\\') => match chars.next() {
                    Some(c @ ('`' | '\\' | '$')) => script.push(c),
                    Some('"') if in_quotes => script.push('"'),
                    other => script.extend(['\\'].into_iter().chain(other)),
                },
                Some(c) => script.push(c),
                None => break self.unclear("a backtick is not closed"),
            }
        }
        self.out.scripts.push(script);
        self.expansion(self.rest.len() - chars.as_str().len());
    }

    /// Passes over the start of an expansion that is not understood, to find the substitutions in it.
    fn give_up(&mut self, cause: &'static str) {
        self.unclear(cause);
        self.expansion(1);
    }

    fn expansion(&mut self, length: usize) {
        let start = self.out.word.text.len();
        self.keep(length.min(self.rest.len()));
        let word = &mut self.out.word;
        word.splits |= self.quoting == Quoting::None || word.text[start..].contains('@');
        word.blur(start);
    }

    fn keep(&mut self, length: usize) {
        let text = self.take(length);
        self.out.word.text.push_str(text);
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn unclear(&mut self, cause: &'static str) {
        self.out.unclear.get_or_insert(cause);
    }
}

/// Whether the text after a `{` may make it a list such as `{a,b}` or `{1..3}`.
fn is_brace_list(after: &str) -> bool {
    after.rsplit_once('}').is_some_and(|(list, _)| list.contains(',') || list.contains(".."))
}

/// The variable's name and the body's length, for the forms of `${body}` that neither assign nor evaluate anything.
fn braced(after: &str) -> Option<(&str, usize)> {
    let body = &after[..after.bytes().take(MAX_LOOKAHEAD_BYTES).position(|byte| byte == b'}')?];
    let named = body.strip_prefix('#').unwrap_or(body);
    let (name, operation) = named.split_at(named.find(|c| !is_name_char(c)).unwrap_or(named.len()));
    let harmless = matches!(operation, "" | "[@]" | "[*]" | "[0]")
        || [":-", ":+", ":?", "-", "+", "%", "#", "/"].iter().any(|op| operation.starts_with(op));
    let plain = !operation.contains(['$', '`', '\\', '\'', '"', '(', '{', '\n']);
    (!name.is_empty() && harmless && plain).then_some((name, body.len()))
}
