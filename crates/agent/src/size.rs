//! How many tokens something takes before the API has counted it.

use std::{iter::Sum, ops::Add};

use fleet_protocol::{AgentSpec, Block, BlockView, ToolOutput};

/// Covers the text that the API wraps round tools and the system prompt.
const FRAMING_TOKENS: u64 = 1_024;
const TYPICAL_BYTES_PER_TOKEN: u64 = 4;

/// The API scales images down to about 4,800 tokens. A page of a PDF is an image and its text.
const PAGE: Size = Size { ceiling: 16_000, estimate: 2_500 };
const IMAGE: Size = Size { ceiling: 5_000, estimate: 1_600 };
const MOST_PAGES: u64 = 600;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Size {
    /// What holds rely on. No token is shorter than a byte.
    pub(crate) ceiling: u64,
    /// What compaction relies on.
    pub(crate) estimate: u64,
}

impl Size {
    pub(crate) fn of_bytes(bytes: usize) -> Self {
        Self { ceiling: bytes as u64, estimate: bytes as u64 / TYPICAL_BYTES_PER_TOKEN }
    }

    pub(crate) fn exactly(tokens: u64) -> Self {
        Self { ceiling: tokens, estimate: tokens }
    }

    /// The system prompt and the tools.
    pub(crate) fn of_head(spec: &AgentSpec) -> Self {
        let tools = spec.tools.iter().map(|tool| {
            tool.name.len() + tool.description.len() + tool.input_schema.to_string().len()
        });
        Self::of_bytes(spec.system.len() + tools.sum::<usize>())
            + Self { ceiling: FRAMING_TOKENS, estimate: 0 }
    }

    /// A block from the user, whose documents may have any number of pages.
    pub(crate) fn of_block(block: &Block) -> Self {
        match block.view() {
            BlockView::Other(kind) if kind == "image" => IMAGE,
            BlockView::Other(kind) if kind == "document" => {
                Self { ceiling: PAGE.ceiling * MOST_PAGES, ..PAGE }
            }
            _ => Self::of_bytes(block.json().len()),
        }
    }

    /// The tool result `block`, which was made from `output`.
    pub(crate) fn of_result(block: &Block, output: &ToolOutput) -> Self {
        let encoded: usize =
            output.attachments.iter().map(|attachment| attachment.data.len()).sum();
        let pages = output.attachments.iter().flat_map(|attachment| {
            let each = if attachment.media_type.starts_with("image/") { IMAGE } else { PAGE };
            std::iter::repeat_n(each, attachment.pages.max(1) as usize)
        });
        Self::of_bytes(block.json().len().saturating_sub(encoded)) + pages.sum()
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            ceiling: self.ceiling.saturating_add(other.ceiling),
            estimate: self.estimate.saturating_add(other.estimate),
        }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Add::add)
    }
}
