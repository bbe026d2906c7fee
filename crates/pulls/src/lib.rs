//! A pull request's reviews: settings, posting and re-review.
//!
//! [`PullReview::prepare`] fetches and plans. The caller [announces](PullReview::announce) the review, carries out its
//! plan on any fleet, and then [publishes](PullReview::publish) the report or [abandons](PullReview::abandon) it.
//!
//! All that is known of earlier reviews is kept in Fleet's own comments. So any machine can take over after a crash,
//! as long as only one reviews a pull request at a time.

mod anchors;
mod change;
mod comment;
mod error;
mod marker;
mod memory;
mod poster;
mod review;
mod secrets;
mod settings;
mod shadow;
mod stage;
mod summary;
mod surroundings;
mod update;

pub use error::PullError;
pub use review::{Delivery, PullReview};
pub use settings::{Ceiling, DEFAULT_MAX_COMMENTS, MOST_COMMENTS};
pub use shadow::Drawer;
pub use stage::{Audience, Stage};
pub use surroundings::Surroundings;
