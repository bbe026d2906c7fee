//! What the user says, and the slash commands in it.

use fleet_protocol::{Block, BlockView, Prompt};
use fleet_settings::Settings;
use fleet_tools::fill_arguments;
use uuid::Uuid;

use crate::Error;

/// The longest prompt, which is more than any context window holds as text.
pub const MAX_PROMPT_BYTES: usize = 20 << 20;

/// Text, or content blocks such as images. `@path` in it stays text.
#[derive(Clone, Debug)]
pub struct UserPrompt(Vec<Block>);

impl From<&str> for UserPrompt {
    fn from(text: &str) -> Self {
        Self(vec![Block::text(text)])
    }
}

impl From<String> for UserPrompt {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Vec<Block>> for UserPrompt {
    fn from(blocks: Vec<Block>) -> Self {
        Self(blocks)
    }
}

impl UserPrompt {
    /// A block that the API refuses would stay in the history and spoil every later call, so it is refused here.
    pub(crate) fn checked(self) -> Result<Self, Error> {
        if self.0.iter().map(|block| block.json().len()).sum::<usize>() > MAX_PROMPT_BYTES {
            return Err(Error::LongPrompt);
        }
        let mut blocks = Vec::new();
        for block in self.0 {
            match block.view() {
                BlockView::Text(text) if text.trim().is_empty() => {}
                BlockView::Text(text) => blocks.push(Block::text(&text)),
                BlockView::Other(kind) if kind == "image" || kind == "document" => {
                    blocks.push(block.without("cache_control"))
                }
                _ => {
                    return Err(Error::Option(
                        "a prompt holds only text, image and document blocks".to_owned(),
                    ));
                }
            }
        }
        if blocks.is_empty() { Err(Error::EmptyPrompt) } else { Ok(Self(blocks)) }
    }

    pub(crate) fn text(&self) -> String {
        Block::texts(&self.0)
    }

    /// Its text, which is never taken for a command.
    pub(crate) fn verbatim(&self) -> Prompt {
        Prompt { id: Uuid::new_v4().to_string(), ..Prompt::only(&self.text()) }
    }

    /// A first word that names no command is ordinary text, such as a path.
    pub(crate) fn expand(self, settings: &Settings) -> Result<Prompt, Error> {
        let (id, text) = (Uuid::new_v4().to_string(), self.text());
        let command =
            text.trim().strip_prefix('/').filter(|_| self.0.len() == 1).unwrap_or_default();
        let (name, arguments) = command
            .split_once(char::is_whitespace)
            .map_or((command, ""), |(name, rest)| (name, rest.trim()));
        if name == "compact" {
            return Ok(Prompt { id, content: Vec::new(), compact: Some(arguments.to_owned()) });
        }
        let command = settings
            .commands
            .iter()
            .find(|command| command.name == name)
            .map(|command| fill_arguments(&command.body, arguments));
        let skill = || {
            let skill = settings.skills.iter().find(|skill| skill.name == name)?;
            Some(format!(
                "{}\n\nThis skill's files are in {}.",
                fill_arguments(&skill.body, arguments),
                skill.folder.display()
            ))
        };
        let expanded = command.or_else(skill).filter(|body| !body.trim().is_empty());
        let content = match expanded {
            Some(body) => vec![Block::text(&body)],
            // Sent as text, it would leave the program believing that the conversation was forgotten.
            None if name == "clear" => {
                let cause = "Fleet does not implement /clear; start a new session";
                return Err(Error::Option(cause.to_owned()));
            }
            None => self.0,
        };
        Ok(Prompt { id, content, compact: None })
    }
}
