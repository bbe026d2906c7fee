//! What is never stored: news, and questions with their answers.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_nats::{HeaderMap, Message, Request};
use bytes::Bytes;
use fleet_protocol::{News, ScopeId};
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::{sync::mpsc, task::JoinSet, time::Instant};

use super::{
    Node, lease,
    store::{Shelf, Store, escaped, failed},
};
use crate::{BACKLOG, BusError, Handler, encode};

const ASKER: &str = "Fleet-Asker";

/// For how long a lease that was seen is believed in. Its holder gives it up earlier than this before it ends.
const BELIEF: Duration = Duration::from_millis(300);

fn subject(store: &Store, kind: &str, name: &str) -> String {
    format!("{}.{kind}.{}", store.prefix, escaped(name))
}

/// What is past the server's payload limit travels with the mail's blobs.
async fn send(store: &Store, subject: String, body: Bytes) -> Result<(), BusError> {
    let mut headers = HeaderMap::new();
    let body = store.fit(Shelf::Mail, &mut headers, body).await?;
    store.client.publish_with_headers(subject, headers, body).await.map_err(failed)
}

async fn body(store: &Store, message: Message) -> Result<Bytes, BusError> {
    store.body(Shelf::Mail, &message.headers.unwrap_or_default(), &message.payload).await
}

pub(super) async fn publish(store: &Store, run: &ScopeId, news: &News) {
    let _ = send(store, subject(store, "news", run.as_str()), encode(news)).await;
}

pub(super) async fn follow(node: &Arc<Node>, run: &ScopeId) -> mpsc::Receiver<News> {
    let ((sender, news), reader) = (mpsc::channel(BACKLOG), node.clone());
    let subscribed = node.store.client.subscribe(subject(&node.store, "news", run.as_str())).await;
    let _ = node.store.client.flush().await;
    let read = async move {
        let mut messages = subscribed.ok()?;
        loop {
            let message = tokio::select! {
                message = messages.next() => message?,
                () = sender.closed() => return Some(()),
            };
            let Ok(news) = serde_json::from_slice(&body(&reader.store, message).await.ok()?) else {
                continue;
            };
            let is_last = matches!(news, News::Ended(_));
            sender.send(news).await.ok().filter(|()| !is_last)?;
        }
    };
    node.errand(Box::pin(read).map(drop));
    news
}

/// The lease is checked afterwards too, as the process may have been frozen meanwhile.
pub(super) async fn ask(
    node: &Node,
    service: &str,
    question: Bytes,
) -> Result<Option<Bytes>, BusError> {
    let (Node { store, lease, .. }, mut headers) = (node, HeaderMap::new());
    lease.check()?;
    headers.insert(ASKER, lease.holder.as_str());
    let exchange = async {
        let question = store.fit(Shelf::Mail, &mut headers, question).await.ok()?;
        let request = Request::new().headers(headers).payload(question);
        let answer = store.client.send_request(subject(store, "ask", service), request).await;
        body(store, answer.ok()?).await.ok().filter(|answer| !answer.is_empty())
    };
    let answer = lease.lost.run_until_cancelled(Box::pin(exchange)).await.flatten();
    lease.check().map(|()| answer)
}

pub(super) async fn serve(node: &Arc<Node>, service: &str, handler: Handler) {
    let store = &node.store;
    let Ok(mut questions) = store.client.subscribe(subject(store, "ask", service)).await else {
        return;
    };
    let (seen, mut answering) = (Arc::new(Mutex::default()), JoinSet::new());
    while let Some(question) = node.lease.lost.run_until_cancelled(questions.next()).await.flatten()
    {
        while answering.try_join_next().is_some() {}
        answering.spawn(Box::pin(answer(node.clone(), seen.clone(), handler.clone(), question)));
    }
}

/// Neither a process that has lost its lease nor one that asks without its own gets anywhere.
async fn answer(
    node: Arc<Node>,
    seen: Arc<Mutex<HashMap<String, Instant>>>,
    handler: Handler,
    question: Message,
) -> Option<()> {
    let (store, reply) = (&node.store, question.reply.clone()?);
    let asker = question.headers.as_ref()?.get(ASKER)?.to_string();
    if seen.lock().get(&asker).is_none_or(|seen| seen.elapsed() > BELIEF) {
        let asked = Instant::now();
        lease::is_held(store, &asker).await.ok().filter(|is_held| *is_held)?;
        let mut seen = seen.lock();
        seen.retain(|_, seen| seen.elapsed() <= BELIEF);
        seen.insert(asker, asked);
    }
    let answer = handler(body(store, question).await.ok()?).await;
    node.lease.check().ok()?;
    send(store, reply.to_string(), answer.unwrap_or_default()).await.ok()
}
