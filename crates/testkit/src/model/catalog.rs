//! Each model's prices, limits and rules. Kept apart from Fleet's own table so that each checks the other.

use super::cache::Input;

/// Nano-dollars per token, which is dollars per million tokens times 1,000.
#[derive(Clone, Copy)]
struct Rates {
    input: u64,
    write_5m: u64,
    write_1h: u64,
    read: u64,
    output: u64,
}

const fn rates(input: u64, write_5m: u64, write_1h: u64, read: u64, output: u64) -> Rates {
    Rates { input, write_5m, write_1h, read, output }
}

const LONG_PROMPT: u64 = 100_000;
const EVERY_EFFORT: &[&str] = &["low", "medium", "high", "xhigh", "max"];

#[derive(Clone, Copy)]
pub(super) struct Model {
    rates: Rates,
    long_prompt_rates: Option<Rates>,
    pub(super) window: u64,
    pub(super) max_output: u64,
    pub(super) min_cached: u64,
    pub(super) thinking_types: &'static [&'static str],
    pub(super) efforts: &'static [&'static str],
    /// The efforts at which thinking cannot be disabled.
    pub(super) thinking_efforts: &'static [&'static str],
    /// Whether a thinking block is tied to everything before it.
    pub(super) binds_thinking: bool,
    pub(super) takes_forced_tool: bool,
    pub(super) takes_prefill: bool,
}

const FREE: Model = Model {
    rates: rates(0, 0, 0, 0, 0),
    long_prompt_rates: None,
    window: 1_000_000,
    max_output: 128_000,
    min_cached: 512,
    thinking_types: &["adaptive", "between_tools", "enabled", "disabled"],
    efforts: EVERY_EFFORT,
    thinking_efforts: &[],
    binds_thinking: false,
    takes_forced_tool: true,
    takes_prefill: true,
};
const V4_5: Model = Model {
    window: 200_000,
    max_output: 64_000,
    min_cached: 4096,
    thinking_types: &["enabled", "disabled"],
    ..FREE
};
const V4_6: Model = Model {
    thinking_types: &["adaptive", "disabled", "enabled"],
    efforts: &["low", "medium", "high", "max"],
    takes_prefill: false,
    ..FREE
};
const V4_7: Model =
    Model { thinking_types: &["adaptive", "disabled"], efforts: EVERY_EFFORT, ..V4_6 };
const V5_5: Model =
    Model { thinking_types: &["adaptive"], binds_thinking: true, takes_forced_tool: false, ..V4_7 };

const OPUS: Rates = rates(5000, 6250, 10_000, 500, 25_000);
const SONNET: Rates = rates(2000, 2500, 4000, 100, 10_000);

impl Model {
    /// None for an unknown Claude model. Any other name is somebody's local model, and free.
    pub(super) fn named(name: &str) -> Option<Model> {
        let Some(name) = name.strip_prefix("claude-") else { return Some(FREE) };
        Some(match without_date(name) {
            "fable-5-2" | "mythos-5-2" => {
                Model { rates: rates(8000, 10_000, 16_000, 200, 40_000), ..V5_5 }
            }
            "fable-5-1" | "mythos-5-1" => {
                Model { rates: rates(10_000, 12_500, 20_000, 250, 50_000), ..V5_5 }
            }
            "fable-5" | "mythos-5" => Model {
                rates: rates(10_000, 12_500, 20_000, 1000, 50_000),
                thinking_types: &["adaptive"],
                ..V4_7
            },
            "opus-5-6" | "opus-5-5" => {
                Model { rates: rates(4000, 5000, 8000, 200, 20_000), ..V5_5 }
            }
            "opus-5" => Model { rates: OPUS, thinking_efforts: &["xhigh", "max"], ..V4_7 },
            "opus-4-8" => Model { rates: OPUS, min_cached: 1024, ..V4_7 },
            "opus-4-7" => Model { rates: OPUS, min_cached: 2048, ..V4_7 },
            "opus-4-6" => Model { rates: OPUS, min_cached: 4096, ..V4_6 },
            "opus-4-5" => Model { rates: OPUS, efforts: &["low", "medium", "high"], ..V4_5 },
            "sonnet-5-6" => Model { rates: SONNET, ..V5_5 },
            "sonnet-5-5" => {
                Model { rates: SONNET, thinking_types: &["adaptive", "between_tools"], ..V5_5 }
            }
            "sonnet-5" => Model { rates: Rates { read: 200, ..SONNET }, min_cached: 1024, ..V4_7 },
            "sonnet-4-6" => {
                Model { rates: rates(3000, 3750, 6000, 300, 15_000), min_cached: 1024, ..V4_6 }
            }
            "haiku-5-5" => Model {
                rates: rates(100, 125, 200, 10, 500),
                long_prompt_rates: Some(rates(500, 625, 1000, 50, 2500)),
                binds_thinking: true,
                ..V4_7
            },
            "haiku-4-5" => {
                Model { rates: rates(1000, 1250, 2000, 100, 5000), efforts: &[], ..V4_5 }
            }
            _ => return None,
        })
    }

    /// The price of a call in nano-dollars, rounded up.
    pub(super) fn cost(&self, input: Input, output: u64, us_only: bool) -> u64 {
        let rates =
            self.long_prompt_rates.filter(|_| input.total() > LONG_PROMPT).unwrap_or(self.rates);
        let cost = input.uncached * rates.input
            + input.write_5m * rates.write_5m
            + input.write_1h * rates.write_1h
            + input.read * rates.read
            + output * rates.output;
        if us_only { (cost * 11).div_ceil(10) } else { cost }
    }
}

fn without_date(name: &str) -> &str {
    match name.rsplit_once('-') {
        Some((name, date)) if date.len() == 8 && date.bytes().all(|byte| byte.is_ascii_digit()) => {
            name
        }
        _ => name,
    }
}
