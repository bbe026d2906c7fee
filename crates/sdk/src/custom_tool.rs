//! Tools that live in the host program.

use std::{fmt::Display, sync::Arc};

use async_trait::async_trait;
use fleet_protocol::{STRUCTURED_OUTPUT_TOOL, ToolOutput, ToolSpec};
use fleet_tools::{Tool, ToolContext, parse_input};
use futures::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Error;

const MAX_OUTPUT_BYTES: usize = 80_000;
const MAX_SCHEMA_BYTES: usize = 256 << 10;
const MAX_SCHEMA_ERRORS: usize = 10;

/// A tool of the host's own. Like any that Fleet does not know, it runs only with an allow rule or approval.
#[derive(Clone)]
pub struct CustomTool {
    pub(crate) spec: ToolSpec,
    run: Arc<dyn Fn(Value) -> BoxFuture<'static, ToolOutput> + Send + Sync>,
}

impl CustomTool {
    /// A tool whose schema comes from its input's type. An `Err` reaches the model as a failed call.
    ///
    /// ```
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Ticket {
    ///     /// The ticket's number.
    ///     number: u32,
    /// }
    ///
    /// let tool = fleet_sdk::CustomTool::new("ticket", "Reads a ticket.", |ticket: Ticket| async move {
    ///     Ok::<_, std::io::Error>(format!("Ticket {} is open.", ticket.number))
    /// })
    /// .read_only();
    /// ```
    pub fn new<I, F, E>(
        name: &str,
        description: &str,
        run: impl Fn(I) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: Display,
    {
        let mut schema = schemars::schema_for!(I);
        schema.remove("$schema");
        let spec = ToolSpec {
            name: name.to_owned(),
            description: description.to_owned(),
            input_schema: schema.into(),
            read_only: false,
        };
        let run = move |input| match parse_input(input).map(&run) {
            Ok(running) => running
                .map(|done| {
                    done.map_or_else(
                        |error| ToolOutput::failed(clip(error.to_string())),
                        |text| ToolOutput::ok(clip(text)),
                    )
                })
                .boxed(),
            Err(refusal) => std::future::ready(refusal).boxed(),
        };
        Self { spec, run: Arc::new(run) }
    }

    /// Says that the tool changes nothing, so that it may run beside others, and again after a crash.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.spec.read_only = true;
        self
    }

    /// The tool through which the model gives an answer that matches `schema`.
    pub(crate) fn structured_output(schema: &Value) -> Result<Self, Error> {
        let bad = |cause: &dyn Display| {
            Error::Option(format!("the JSON Schema for the output cannot be used: {cause}"))
        };
        fleet_protocol::check_nesting(schema).map_err(|cause| bad(&cause))?;
        if schema.to_string().len() > MAX_SCHEMA_BYTES {
            return Err(bad(&format!("it is larger than {} KiB", MAX_SCHEMA_BYTES >> 10)));
        }
        let validator = jsonschema::validator_for(schema).map_err(|error| bad(&error))?;
        // A tool's input is a plain object, so any other answer travels in a field of one.
        let is_object = schema["type"] == "object"
            && ["oneOf", "anyOf", "allOf"].iter().all(|key| schema.get(key).is_none());
        let mut wrapper =
            json!({"type": "object", "properties": {"value": schema}, "required": ["value"]});
        for key in ["$defs", "definitions"].into_iter().filter(|key| schema.get(key).is_some()) {
            wrapper[key] = schema[key].clone();
        }
        let run = move |mut input: Value| {
            let answer = if is_object {
                input
            } else {
                input.get_mut("value").map(Value::take).unwrap_or_default()
            };
            let errors = validator.iter_errors(&answer).take(MAX_SCHEMA_ERRORS);
            let errors: Vec<_> =
                errors.map(|error| format!("at `{}`: {error}", error.instance_path())).collect();
            let output = match errors.is_empty() {
                true => ToolOutput::ok("Accepted.").with_data(answer),
                false => ToolOutput::failed(clip(format!(
                    "The answer does not match the schema:\n{}",
                    errors.join("\n")
                ))),
            };
            std::future::ready(output).boxed()
        };
        let spec = ToolSpec {
            name: STRUCTURED_OUTPUT_TOOL.to_owned(),
            description: "Gives your final answer, and ends your work. You must call it once; prose is not read.".to_owned(),
            input_schema: if is_object { schema.clone() } else { wrapper },
            read_only: true,
        };
        Ok(Self { spec, run: Arc::new(run) })
    }
}

fn clip(mut text: String) -> String {
    if text.len() > MAX_OUTPUT_BYTES {
        let left_out = text.split_off(text.floor_char_boundary(MAX_OUTPUT_BYTES)).len();
        text.push_str(&format!("\n[{left_out} more bytes were left out.]"));
    }
    text
}

#[async_trait]
impl Tool for CustomTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn run(&self, input: Value, _: &ToolContext) -> ToolOutput {
        (self.run)(input).await
    }
}
