use fleet_budget::{Catalog, ChoiceError, NoPrice};
use fleet_protocol::{Effort, Usage};
use proptest::prelude::*;

use crate::{SONNET, seeded, usd};

#[test]
fn each_kind_of_token_has_its_own_rate() {
    let price = Catalog::built_in().price(SONNET).unwrap();
    let usage = Usage {
        input: 1_000,
        cache_write_5m: 2_000,
        cache_write_1h: 500,
        cache_read: 10_000,
        output: 100,
        web_searches: 0,
    };
    assert_eq!(price.cost(&usage, false), usd("0.018"));
    assert_eq!(price.cost(&usage, true), usd("0.0198"));
    assert_eq!(price.cost(&Usage { web_searches: 2, ..usage }, false), usd("0.038"));
}

#[test]
fn cached_tokens_count_towards_the_long_prompt_tier() {
    let price = Catalog::built_in().price("claude-haiku-5-5").unwrap();
    let usage = Usage { cache_read: 100_000, output: 1_000, ..Usage::default() };
    assert_eq!(price.cost(&usage, false), usd("0.0015"));
    assert_eq!(price.cost(&Usage { input: 1, ..usage }, false), usd("0.0075005"));
}

#[test]
fn aliases_and_dated_ids_resolve_but_nothing_is_guessed() {
    let catalog = Catalog::built_in();
    assert_eq!(catalog.choose("sonnet", None).unwrap().id, "claude-sonnet-5-6");
    assert_eq!(catalog.price("claude-haiku-4-5-20251001"), catalog.price("claude-haiku-4-5"));
    assert_eq!(catalog.price("claude-opus-5-9"), Err(NoPrice("claude-opus-5-9".into())));
}

#[test]
fn a_model_is_sent_only_the_settings_that_it_takes() {
    let catalog = Catalog::built_in();
    assert!(catalog.choose(SONNET, Some(Effort::Max)).unwrap().thinking.is_some());
    assert!(catalog.choose("claude-haiku-4-5", None).unwrap().thinking.is_none());
    assert!(matches!(catalog.choose(SONNET, Some(Effort::Xhigh)), Err(ChoiceError::Effort { .. })));
    assert_eq!(catalog.choose("two words", None), Err(ChoiceError::BadName));
}

#[test]
fn an_override_reprices_a_model_and_keeps_its_settings() {
    let file = "\u{feff}[models.claude-sonnet-4-6]\r\n\
                price = { input = 1, cache_write_5m = 1, cache_write_1h = 1, cache_read = 1, output = 0.07 }";
    let catalog = Catalog::built_in().with_overrides(file).unwrap();
    let usage = Usage { output: 1_000_000, ..Usage::default() };
    assert_eq!(catalog.price(SONNET).unwrap().cost(&usage, false), usd("0.07"));
    assert!(catalog.choose(SONNET, None).unwrap().thinking.is_some());
}

#[test]
fn a_bad_override_names_its_line_and_cause() {
    for (file, cause) in [
        ("[models.x]\nprice = { input = 1 }", "line 2: missing field `cache_write_5m`"),
        ("[models.x]\n\nprize = 1", "line 3: unknown field `prize`"),
        ("[models.x]\nprice = { input = -1 }", "line 2: write dollars"),
        ("version = 2", "this Fleet reads only"),
    ] {
        let error = Catalog::built_in().with_overrides(file).unwrap_err().to_string();
        assert!(error.starts_with(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_call_costs_more_than_its_ceiling(
        model in prop::sample::select(vec![SONNET, "claude-haiku-5-5", "claude-fable-5-2"]),
        (input, cache_write_5m, cache_read, output) in (0..80_000_u64, 0..80_000_u64, 0..80_000_u64, 0..32_000_u64),
        slack in 0..3_u64,
        us_only: bool,
    ) {
        let price = Catalog::built_in().price(model).unwrap();
        let usage = Usage { input, cache_write_5m, cache_write_1h: 0, cache_read, output, web_searches: 0 };
        prop_assert!(price.cost(&usage, us_only) <= price.ceiling(usage.whole_input() + slack).at(output));
    }
}
