//! Adding a route checks its caller, bounds its request and describes it, so none can go without.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{FromRequestParts, Query, RawPathParams, Request, State},
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{MethodFilter, get, on},
};
use fleet_api::{Failure, MAX_BODY_BYTES, Role};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Server, access::Caller, connections::READ_TIME, problem::Problem};

/// Longer than an election takes. Forges give a webhook up after 5 to 30 s, and do not try again.
const PATIENCE: Duration = Duration::from_secs(25);

const JSON: &str = "application/json";

pub(crate) fn json(value: &impl Serialize) -> Response {
    match serde_json::to_vec(value) {
        Ok(body) => ([(header::CONTENT_TYPE, JSON)], body).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// A method, a path, the least role, and what it is for.
pub(crate) struct Route(
    pub(crate) Method,
    pub(crate) &'static str,
    pub(crate) Role,
    pub(crate) &'static str,
);

pub(crate) struct Routes {
    router: Router<Arc<Server>>,
    schemas: SchemaGenerator,
    paths: Value,
}

fn has_body(method: &Method) -> bool {
    [Method::POST, Method::PUT].contains(method)
}

impl Routes {
    pub(crate) fn new() -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        (settings.definitions_path, settings.meta_schema) = ("/components/schemas".into(), None);
        Self { router: Router::new(), schemas: settings.into_generator(), paths: json!({}) }
    }

    /// A route that gives JSON. Its input is the body, or the query if the method has none.
    pub(crate) fn json<I, O, F>(mut self, route: Route, handler: fn(Caller, I) -> F) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema,
        F: Future<Output = Result<O, Problem>> + Send + 'static,
    {
        let gives = json!({JSON: {"schema": self.schemas.subschema_for::<O>()}});
        self.add(route, gives, move |caller, input| async move {
            Ok(json(&handler(caller, input).await?))
        })
    }

    /// A route that gives text of this media type.
    pub(crate) fn text<I, F>(
        self,
        route: Route,
        media_type: &str,
        handler: fn(Caller, I) -> F,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        F: Future<Output = Result<Response, Problem>> + Send + 'static,
    {
        self.add(route, json!({media_type: {"schema": {"type": "string"}}}), handler)
    }

    fn add<I, F>(
        mut self,
        route: Route,
        gives: Value,
        handler: impl Fn(Caller, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        F: Future<Output = Result<Response, Problem>> + Send + 'static,
    {
        self.describe::<I>(&route, gives);
        let Route(method, path, role, _) = route;
        let answer = move |State(server), request| async move {
            let (caller, input) = Box::pin(read(server, role, request)).await?;
            patiently(handler(caller, input)).await
        };
        let filter = MethodFilter::try_from(method).expect("routes use the common methods");
        Self { router: self.router.route(path, on(filter, answer)), ..self }
    }

    fn describe<I: JsonSchema>(
        &mut self,
        Route(method, path, role, summary): &Route,
        gives: Value,
    ) {
        let parameter = |name: &str, place: &str, schema: &Value| json!({"name": name, "in": place, "required": place == "path", "schema": schema});
        let (text, input) = (json!({"type": "string"}), I::json_schema(&mut self.schemas));
        let mut parameters =
            Vec::from_iter(path.contains("{id}").then(|| parameter("id", "path", &text)));
        let failure = json!({JSON: {"schema": self.schemas.subschema_for::<Failure>()}});
        let mut operation = json!({
            "summary": summary,
            "description": format!("The least role is {role}."),
            "responses": {
                "200": {"description": "Done.", "content": gives},
                "default": {"description": "Not done, and why.", "content": failure},
            },
        });
        if has_body(method) {
            operation["requestBody"] =
                json!({"content": {JSON: {"schema": self.schemas.subschema_for::<I>()}}});
        } else {
            let fields = input.get("properties").and_then(Value::as_object).into_iter().flatten();
            parameters.extend(fields.map(|(name, schema)| parameter(name, "query", schema)));
        }
        for name in ["Idempotency-Key", "Last-Event-ID", "traceparent"]
            .into_iter()
            .filter(|it| summary.contains(it))
        {
            parameters.push(parameter(name, "header", &text));
        }
        operation["parameters"] = parameters.into();
        self.paths[path][method.as_str().to_lowercase()] = operation;
    }

    pub(crate) fn finish(mut self) -> Router<Arc<Server>> {
        let document = Arc::new(json!({
            "openapi": "3.1.0",
            "info": {"title": "Fleet", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        }));
        let no_such = |status, what| {
            move || async move { Problem(status, format!("there is no such {what}; see /openapi.json")) }
        };
        self.router
            .route("/openapi.json", get(move || async move { json(&document) }))
            .method_not_allowed_fallback(no_such(StatusCode::METHOD_NOT_ALLOWED, "method here"))
            .fallback(no_such(StatusCode::NOT_FOUND, "path"))
    }
}

/// For work that needs the coordinator. A slow body is no sign that there is none, so it is read outside this.
pub(crate) async fn patiently<T>(
    work: impl Future<Output = Result<T, Problem>>,
) -> Result<T, Problem> {
    tokio::time::timeout(PATIENCE, Box::pin(work)).await.unwrap_or(Err(Problem::no_coordinator()))
}

pub(crate) async fn read_body(body: Body) -> Result<Bytes, Problem> {
    let limit = format!("a body has at most {} MiB", MAX_BODY_BYTES >> 20);
    let read = tokio::time::timeout(READ_TIME, axum::body::to_bytes(body, MAX_BODY_BYTES)).await;
    let late = format!("a body must arrive within {} s", READ_TIME.as_secs());
    let read = read.map_err(|_| Problem(StatusCode::REQUEST_TIMEOUT, late))?;
    read.map_err(|_| Problem(StatusCode::PAYLOAD_TOO_LARGE, limit))
}

/// The body is read only for a caller who is known.
async fn read<I: DeserializeOwned>(
    server: Arc<Server>,
    role: Role,
    request: Request,
) -> Result<(Caller, I), Problem> {
    let (mut head, body) = request.into_parts();
    let path = RawPathParams::from_request_parts(&mut head, &()).await.map_err(Problem::bad)?;
    let id = path.iter().map(|(_, id)| id.to_owned()).next().unwrap_or_default();
    let caller = patiently(Caller::admit(server, role, id, head.headers)).await?;
    if !has_body(&head.method) {
        return Ok((
            caller,
            Query::try_from_uri(&head.uri).map_err(|it| Problem::bad(it.body_text()))?.0,
        ));
    }
    let body = read_body(body).await?;
    let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii();
    let mut reader =
        serde_json::Deserializer::from_slice(if text.is_empty() { b"{}" } else { text });
    let input = serde_path_to_error::deserialize(&mut reader).map_err(Problem::bad)?;
    reader.end().map_err(Problem::bad).map(|()| (caller, input))
}
