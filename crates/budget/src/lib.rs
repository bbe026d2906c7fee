//! Prices, the ledger and the granting of holds. No I/O, no clock.
//!
//! Before every model call the most that it can cost is held. So in every scope with a limit,
//! confirmed + unconfirmed + held ≤ limit.

mod account;
mod catalog;
mod command;
mod entry;
mod grants;
mod ledger;
mod pacing;
mod period;
mod price;
mod queue;
mod scope;
mod sizing;
mod statement;
mod trend;

pub use account::{Account, Spend};
pub use catalog::{Catalog, CatalogError, ChoiceError, NoPrice, USUAL_MAX_TOKENS};
pub use command::{Answer, Command, Decisions, HoldRequest};
pub use entry::{Closing, Entry, Hold, LEDGER_JOURNAL};
pub use grants::Grants;
pub use ledger::Ledger;
pub use period::{Limit, Period};
pub use price::{Ceiling, Price};
pub use sizing::SMALLEST_MAX_TOKENS;
pub use statement::{ScopeStatement, Statement};
pub use trend::Trend;
