//! Choosing a provider, and calling each on a loopback mock.
//!
//! Every call has a dummy credential or none by choice, so no cloud library ever goes looking for one.

#[cfg(feature = "bedrock")]
mod bedrock;
#[cfg(any(feature = "bedrock", feature = "vertex"))]
mod mock;
mod variables;
#[cfg(feature = "vertex")]
mod vertex;

use fleet_model::{Endpoint, EndpointError, endpoint_from_variables};

/// The endpoint for `NAME=value` pairs, parted by spaces. The last of a name counts.
fn endpoint(pairs: &str) -> Result<Endpoint, EndpointError> {
    endpoint_from_variables(&|name| {
        pairs
            .rsplit(' ')
            .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    })
}

fn error(pairs: &str) -> String {
    endpoint(pairs).expect_err("the variables are wrong").to_string()
}
