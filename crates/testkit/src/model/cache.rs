//! The prompt cache.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::catalog::Model;
use super::content::hash;
use super::prompt::{Breakpoint, Prompt};
use super::request::Request;

/// How many positions a breakpoint searches, its own included.
const LOOK_BACK: usize = 20;
const FIVE_MINUTES: Duration = Duration::from_secs(5 * 60);
const ONE_HOUR: Duration = Duration::from_secs(60 * 60);

/// A prompt's tokens, divided by the rate that they are billed at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Input {
    pub(super) read: u64,
    pub(super) write_1h: u64,
    pub(super) write_5m: u64,
    pub(super) uncached: u64,
}

impl Input {
    pub(super) fn written(&self) -> u64 {
        self.write_1h + self.write_5m
    }

    pub(super) fn total(&self) -> u64 {
        self.read + self.written() + self.uncached
    }
}

struct Entry {
    used: Instant,
    lifetime: Duration,
}

/// Entries that become readable once their response has begun.
pub(super) struct Writes(Vec<(u64, Entry)>);

#[derive(Default)]
pub(super) struct Cache {
    entries: HashMap<u64, Entry>,
}

impl Cache {
    /// Reads the longest prefix on hand, renewing it, and works out what the request will write.
    pub(super) fn read(
        &mut self,
        request: &Request,
        prompt: &Prompt,
        model: &Model,
        now: Instant,
    ) -> (Input, Writes) {
        let body = request.body();
        let settings =
            hash((&body["thinking"], &body["output_config"]["effort"], &body["tool_choice"]));
        let key = |position: usize| {
            let at = &prompt.positions[position];
            hash((request.model(), at.through, at.message.map(|_| settings)))
        };
        let tokens = |position: usize| prompt.positions[position].tokens;
        let marks =
            || prompt.breakpoints.iter().filter(|mark| tokens(mark.position) >= model.min_cached);

        let hits = marks().filter_map(|mark| {
            (0..=mark.position)
                .rev()
                .take(LOOK_BACK)
                .find(|&position| self.renew(key(position), now))
        });
        let read = hits.max().map_or(0, tokens);
        let reach =
            |mark: Option<&Breakpoint>| mark.map_or(0, |mark| tokens(mark.position)).max(read);
        let for_an_hour = reach(marks().rfind(|mark| mark.lasts_an_hour()));
        let cached = reach(marks().next_back());
        let input = Input {
            read,
            write_1h: for_an_hour - read,
            write_5m: cached - for_an_hour,
            uncached: prompt.tokens() - cached,
        };

        let writes = marks().map(|mark| {
            let lifetime = if mark.lasts_an_hour() { ONE_HOUR } else { FIVE_MINUTES };
            (key(mark.position), Entry { used: now, lifetime })
        });
        (input, Writes(writes.collect()))
    }

    pub(super) fn write(&mut self, writes: Writes) {
        for (key, entry) in writes.0 {
            // A live entry keeps the lifetime that was paid for.
            if !self.renew(key, entry.used) {
                self.entries.insert(key, entry);
            }
        }
    }

    /// Says whether the entry is alive, and if so starts its lifetime again.
    fn renew(&mut self, key: u64, now: Instant) -> bool {
        let alive = self.entries.get_mut(&key).filter(|entry| now < entry.used + entry.lifetime);
        alive.map(|entry| entry.used = entry.used.max(now)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderMap;
    use serde_json::json;

    use super::*;

    /// For the same request made at each of these minutes, whether it read the cache.
    fn hits<const N: usize>(ttl: &str, minutes: [u32; N]) -> [bool; N] {
        let body = json!({
            "model": "claude-opus-5-6",
            "cache_control": {"type": "ephemeral", "ttl": ttl},
            "messages": [{"role": "user", "content": "word".repeat(600)}],
        });
        let request = Request::new(HeaderMap::new(), body, 0);
        let (prompt, model) = (Prompt::of(&request), Model::named(request.model()).unwrap());
        let (mut cache, start) = (Cache::default(), Instant::now());
        minutes.map(|minute| {
            let (input, writes) =
                cache.read(&request, &prompt, &model, start + Duration::from_secs(60) * minute);
            cache.write(writes);
            input.read > 0
        })
    }

    #[test]
    fn an_entry_expires_unless_a_hit_renews_it() {
        assert_eq!(hits("5m", [0, 4, 8, 14, 15]), [false, true, true, false, true]);
        assert_eq!(hits("1h", [0, 59, 118, 179]), [false, true, true, false]);
    }
}
