//! Error statuses.

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use fleet_api::{Failure, Overstep};
use fleet_bus::BusError;
use fleet_registry::Refusal;

use crate::routing::json;

pub(crate) struct Problem(pub(crate) StatusCode, pub(crate) String);

impl Problem {
    pub(crate) fn bad(cause: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, cause.to_string())
    }

    pub(crate) fn forbidden(cause: impl ToString) -> Self {
        Self(StatusCode::FORBIDDEN, cause.to_string())
    }

    pub(crate) fn conflict(cause: impl ToString) -> Self {
        Self(StatusCode::CONFLICT, cause.to_string())
    }

    pub(crate) fn no_coordinator() -> Self {
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            "the fleet has no coordinator now; try again".to_owned(),
        )
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Unknown(_) => StatusCode::NOT_FOUND,
            Refusal::Conflict(_) => StatusCode::CONFLICT,
            Refusal::Full(_) => StatusCode::TOO_MANY_REQUESTS,
        };
        Self(status, refusal.to_string())
    }
}

impl From<Overstep> for Problem {
    fn from(overstep: Overstep) -> Self {
        match overstep {
            Overstep::Malformed(_) => Self::bad(overstep),
            Overstep::Forbidden(..) => Self::forbidden(overstep),
        }
    }
}

impl From<BusError> for Problem {
    fn from(error: BusError) -> Self {
        match error {
            BusError::Format { .. } | BusError::Damaged { .. } => {
                Self(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
            }
            _ => Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let advice = match self.0 {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some([(header::RETRY_AFTER, "5")])
            }
            _ => None,
        };
        (self.0, advice, json(&Failure { error: self.1 })).into_response()
    }
}
