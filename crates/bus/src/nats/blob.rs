//! Bodies past the server's payload limit, which are stored in pieces under a name that a header gives.

use std::collections::HashSet;

use async_nats::HeaderMap;
use bytes::Bytes;
use futures::future::BoxFuture;
use uuid::Uuid;

use super::store::{Shelf, Store, id_of};
use crate::BusError;

/// The server's limit on a message counts its headers too.
const HEADER_ROOM: usize = 4_096;

/// Holds the blob's name, a space and its length.
const BLOB: &str = "Fleet-Blob";

fn shelf_for(shelf: Shelf) -> Shelf {
    if matches!(shelf, Shelf::Journals | Shelf::Tickets) { Shelf::Blobs } else { Shelf::Parcels }
}

fn named(headers: &HeaderMap) -> Option<(&str, usize)> {
    let (name, length) = headers.get(BLOB)?.as_str().split_once(' ')?;
    Some((name, length.parse().ok()?))
}

impl Store {
    /// What to send for a body: itself, or nothing and a header.
    pub(super) async fn fit(
        &self,
        shelf: Shelf,
        headers: &mut HeaderMap,
        body: Bytes,
    ) -> Result<Bytes, BusError> {
        let room = self.client.max_payload().saturating_sub(HEADER_ROOM).max(1);
        if body.len() <= room {
            return Ok(body);
        }
        let name = Uuid::new_v4().to_string();
        for piece in body.chunks(room).map(|piece| body.slice_ref(piece)) {
            Box::pin(self.put_small(shelf_for(shelf), &name, HeaderMap::new(), piece, None))
                .await?;
        }
        headers.insert(BLOB, format!("{name} {}", body.len()));
        Ok(Bytes::new())
    }

    /// An entry's body, wherever it is.
    pub(super) async fn body(
        &self,
        shelf: Shelf,
        headers: &HeaderMap,
        payload: &Bytes,
    ) -> Result<Bytes, BusError> {
        let Some((name, length)) = named(headers) else { return Ok(payload.clone()) };
        let pieces = Box::pin(self.entries(shelf_for(shelf), name, 0)).await?;
        let mut seen = HashSet::new();
        let pieces = pieces.iter().filter(|piece| seen.insert(id_of(piece)));
        let body = Vec::from_iter(pieces.map(|piece| &piece.payload[..])).concat();
        (body.len() == length).then(|| body.into()).ok_or_else(|| BusError::Damaged {
            name: name.to_owned(),
            line: 1,
            cause: "part of a large entry is gone".to_owned(),
        })
    }

    /// One that is left behind wastes room and nothing more.
    pub(super) async fn drop_blob(&self, shelf: Shelf, headers: &HeaderMap) {
        if let Some((name, _)) = named(headers) {
            let _ = self.erase_boxed(shelf_for(shelf), name).await;
        }
    }

    /// Erasing drops blobs, so its future would otherwise hold itself.
    fn erase_boxed<'a>(
        &'a self,
        shelf: Shelf,
        key: &'a str,
    ) -> BoxFuture<'a, Result<(), BusError>> {
        Box::pin(self.erase(shelf, key, u64::MAX))
    }
}
