//! Token counts.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// The tokens of one call or of many, split by the rate that each is billed at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Input that the cache did not touch.
    pub input: u64,
    /// Input cached for five minutes.
    pub cache_write_5m: u64,
    /// Input cached for an hour.
    pub cache_write_1h: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Output, thinking included.
    pub output: u64,
    /// Searches by the API's own tool.
    pub web_searches: u64,
}

impl Usage {
    /// Input written to the cache, for any lifetime.
    pub fn cache_write(&self) -> u64 {
        self.cache_write_5m.saturating_add(self.cache_write_1h)
    }

    /// All input, cached or not.
    pub fn whole_input(&self) -> u64 {
        self.input.saturating_add(self.cache_write()).saturating_add(self.cache_read)
    }

    /// Input and output together.
    pub fn total(&self) -> u64 {
        self.whole_input().saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_write_5m = self.cache_write_5m.saturating_add(other.cache_write_5m);
        self.cache_write_1h = self.cache_write_1h.saturating_add(other.cache_write_1h);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.output = self.output.saturating_add(other.output);
        self.web_searches = self.web_searches.saturating_add(other.web_searches);
    }
}
