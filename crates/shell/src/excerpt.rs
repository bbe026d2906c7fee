//! The part of a log that fits one reply.

use bstr::ByteSlice;

use crate::limits::MAX_OUTPUT_BYTES;
use crate::log::Log;

/// What is left for the output after the status line and the notes.
pub(crate) const TEXT_BYTES: usize = MAX_OUTPUT_BYTES - 1_500;

/// Text for the model.
pub(crate) struct Excerpt {
    pub(crate) text: String,
    /// Whether it leaves out something that was asked for.
    pub(crate) is_cut: bool,
}

/// Everything from `offset` on, less the middle if it is too long.
pub(crate) async fn both_ends(log: &Log, id: &str, offset: u64) -> Excerpt {
    let bytes = log.read(offset).await;
    let whole = fitting_start(&bytes, TEXT_BYTES);
    if offset + whole.len() as u64 >= log.total {
        return Excerpt { text: String::from_utf8_lossy(whole).into_owned(), is_cut: false };
    }
    let start = fitting_start(&bytes, TEXT_BYTES / 2);
    let gap = offset + start.len() as u64;
    let (tail_start, tail) = log.tail();
    let end = fitting_end(&tail[gap.saturating_sub(tail_start) as usize..], TEXT_BYTES / 2);
    let text = format!(
        "{}\n[{} bytes left out. BashOutput reads on with bash_id {id} and offset {gap}.]\n{}",
        String::from_utf8_lossy(start),
        log.total - end.len() as u64 - gap,
        String::from_utf8_lossy(end),
    );
    Excerpt { text, is_cut: true }
}

/// As much as fits from `offset`, or from the next byte that was kept.
pub(crate) async fn page(log: &Log, mut offset: u64) -> String {
    if offset > log.total {
        return format!("[Offset {offset} is past the end: the output has {} bytes.]", log.total);
    }
    let mut text = String::new();
    let mut bytes = log.read(offset).await;
    if bytes.is_empty() && offset < log.total {
        let (tail_start, tail) = log.tail();
        text = format!(
            "[Bytes {offset} to {tail_start} were not kept. To see all of a long output, send it to a file.]\n"
        );
        (offset, bytes) = (tail_start, tail.to_vec());
    }
    let shown = fitting_start(&bytes, TEXT_BYTES);
    text.push_str(&String::from_utf8_lossy(shown));
    let next = offset + shown.len() as u64;
    if next < log.total {
        text.push_str(&format!("\n[Go on with offset {next}, of {} bytes.]", log.total));
    }
    text
}

/// The longest start that is at most `budget` bytes as text, in which a stray byte takes three.
fn fitting_start(bytes: &[u8], budget: usize) -> &[u8] {
    let last = within(bytes.char_indices(), budget);
    &bytes[..last.map_or(0, |(_, end, _)| end)]
}

fn fitting_end(bytes: &[u8], budget: usize) -> &[u8] {
    let last = within(bytes.char_indices().rev(), budget);
    &bytes[last.map_or(bytes.len(), |(start, _, _)| start)..]
}

type PlacedCharacter = (usize, usize, char);

fn within(
    characters: impl Iterator<Item = PlacedCharacter>,
    budget: usize,
) -> Option<PlacedCharacter> {
    let mut used = 0;
    let fitting = characters.take_while(|(_, _, character)| {
        used += character.len_utf8();
        used <= budget
    });
    fitting.last()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_output_fits_and_keeps_its_ends(pieces in vec((vec(any::<u8>(), 1..8), 0..9_000_usize), 0..6)) {
            let (mut log, mut all) = (Log::default(), Vec::new());
            for (pattern, times) in pieces {
                log.push(&pattern.repeat(times));
                all.extend(pattern.repeat(times));
            }
            let (tail_start, tail) = log.tail();
            prop_assert!(tail == &all[tail_start as usize..]);
            prop_assert!((all.len().min(MAX_OUTPUT_BYTES)..=2 * MAX_OUTPUT_BYTES).contains(&tail.len()));

            let runtime = tokio::runtime::Builder::new_current_thread().build()?;
            let excerpt = runtime.block_on(both_ends(&log, "id", 0));
            let whole = String::from_utf8_lossy(&all);
            prop_assert!(excerpt.text.len() < TEXT_BYTES + 100);
            prop_assert_eq!(excerpt.is_cut, whole.len() > TEXT_BYTES);
            prop_assert!(excerpt.text.chars().take(1_000).eq(whole.chars().take(1_000)));
            prop_assert!(excerpt.text.chars().rev().take(1_000).eq(whole.chars().rev().take(1_000)));
        }
    }
}
