//! A run's messages as server-sent events. They are read from its journals, so any server can go on from any id.

use std::{convert::Infallible, time::Duration};

use axum::{
    http::StatusCode,
    response::{
        IntoResponse, Response,
        sse::{Event, Sse},
    },
};
use fleet_api::{Failure, Role};
use fleet_protocol::{News, ScopeId};
use fleet_registry::{Document, Run};
use fleet_sdk::served::{Cursor, Story};
use futures::{FutureExt, StreamExt, future::ready, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{sync::mpsc, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use crate::{access::Caller, problem::Problem, runs};

const BACKLOG: usize = 1_024;
const LOOK_EVERY: Duration = Duration::from_secs(1);
const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// The news of this long is gathered into one reading of the journals.
const GATHERING: Duration = Duration::from_millis(10);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reading {
    /// Whether to go on until the run ends, as by default, or only as far as it has got.
    follow: Option<bool>,
}

pub(crate) async fn stream(caller: Caller, reading: Reading) -> Result<Response, Problem> {
    let run = caller.link.run(caller.target()).await??;
    let from = caller.header("last-event-id").map(|id| String::from_utf8_lossy(id).parse());
    let from = from.transpose().map_err(Problem::bad)?.unwrap_or_default();
    let (outbox, mut events) = mpsc::channel(16);
    let stop = caller.server.stop.clone();
    let telling = async move {
        let teller = Teller { caller, outbox };
        match Box::pin(teller.tell(run, from, reading.follow != Some(false))).await {
            Ok(()) => teller.send(Event::default().event("end").data("{}")).await,
            // A stream that just breaks off is one that the client should take up again.
            Err(Problem(status, _)) if status == StatusCode::SERVICE_UNAVAILABLE => {}
            Err(Problem(_, error)) => teller.send(data(&Failure { error }).event("error")).await,
        }
    };
    let telling = stop.run_until_cancelled_owned(telling).into_stream().filter_map(|_| ready(None));
    let events = stream::select(stream::poll_fn(move |cx| events.poll_recv(cx)), telling);
    Ok(Sse::new(events.map(Ok::<_, Infallible>)).into_response())
}

fn data(message: &impl Serialize) -> Event {
    Event::default().data(json!(message).to_string())
}

struct Teller {
    caller: Caller,
    outbox: mpsc::Sender<Event>,
}

/// An attempt's news. What a slow client has no room for is dropped, so that it never slows the run.
struct Listener {
    attempt: ScopeId,
    news: mpsc::Receiver<News>,
    _relay: AbortOnDropHandle<()>,
}

impl Teller {
    async fn send(&self, event: Event) {
        let _ = self.outbox.send(event).await;
    }

    async fn listen(&self, attempt: ScopeId) -> Listener {
        let (mut heard, (relay, news)) =
            (self.caller.link.0.follow(&attempt).await, mpsc::channel(BACKLOG));
        let relay = tokio::runtime::Handle::current().spawn(async move {
            while let Some(news) = heard.recv().await {
                let _ = relay.try_send(news);
            }
        });
        Listener { attempt, news, _relay: AbortOnDropHandle::new(relay) }
    }

    async fn open(&self, run: &Run, from: Cursor) -> Result<Story, Problem> {
        let bus = &*self.caller.link.0;
        let order = Document::order(&run.id).find(bus).await?;
        let forwards = order.is_some_and(|order| order.forward_subagent_text);
        Ok(Story::new(run.id.clone(), forwards, from))
    }

    async fn tell(&self, mut run: Run, from: Cursor, follows: bool) -> Result<(), Problem> {
        let (mut story, link) = (self.open(&run, from).await?, &self.caller.link);
        let (mut listener, mut checked) = (None::<Listener>, Instant::now());
        loop {
            if run.is_live() && listener.as_ref().is_none_or(|it| it.attempt != run.attempt()) {
                listener = Some(self.listen(run.attempt()).await);
            }
            story.fetch_root(&*link.0).await?;
            if story.is_about_to_open() {
                story.notes = Document::notes(&run.id).find(&*link.0).await?.unwrap_or_default();
            }
            run = link.run(self.caller.target()).await??;
            let next = run.conclusions.get(story.results());
            for (place, message) in
                story.advance(&*link.0, next.map_or(u64::MAX, |it| it.records)).await?
            {
                self.send(data(&message).id(place.to_string())).await;
            }
            match (next, &mut listener) {
                (Some(next), _) if story.has_told(next.records) => {
                    let result = runs::result(link, &run, next).await?;
                    self.send(data(&result).id(story.pass_result().to_string())).await;
                }
                (Some(_), _) => tokio::time::sleep(GATHERING).await,
                (None, _) if !run.is_live() || !follows => return Ok(()),
                (None, Some(listener)) => self.wait(listener, &mut story).await,
                (None, None) => {}
            }
            if checked.elapsed() >= KEEP_ALIVE {
                // A token that was revoked meanwhile reads no further.
                let Caller { server, id, headers, .. } = &self.caller;
                Caller::admit(server.clone(), Role::Viewer, id.clone(), headers.clone()).await?;
                self.send(Event::default().event("alive").data("{}")).await;
                checked = Instant::now();
            }
        }
    }

    /// Passes on what no journal holds, until a journal may have grown.
    async fn wait(&self, listener: &mut Listener, story: &mut Story) {
        let mut until = Instant::now() + LOOK_EVERY;
        while let Ok(news) = tokio::time::timeout_at(until, listener.news.recv()).await {
            match news {
                None => return tokio::time::sleep(GATHERING).await,
                Some(News::Grew(_) | News::Ended(_)) => {
                    until = until.min(Instant::now() + GATHERING)
                }
                Some(news) => {
                    for message in story.live(news) {
                        self.send(data(&message)).await;
                    }
                }
            }
        }
    }
}
