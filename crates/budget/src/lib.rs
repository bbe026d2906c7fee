//! Prices, the ledger and the granting of holds. No I/O, no clock.
//!
//! Before every model call the most that it can cost is held. So in every scope with a limit,
//! confirmed + unconfirmed + held ≤ limit.

mod catalog;
mod grants;
mod ledger;
mod price;
mod sizing;

pub use catalog::{Catalog, CatalogError, ChoiceError, NoPrice, USUAL_MAX_TOKENS};
pub use grants::{Answer, Command, Decisions, Grants};
pub use ledger::{Closing, Entry, Hold, LEDGER_JOURNAL, Ledger, Limit, Period, Spend};
pub use price::{Ceiling, Price};
pub use sizing::{HoldRequest, SMALLEST_MAX_TOKENS};
