//! The AskUserQuestion tool. The permission callback does the asking, and this reports what it got.

use std::collections::BTreeMap;

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::limits::MAX_OUTPUT_BYTES;
use crate::page::shorten;
use crate::tool::{failure, object_schema};
use crate::{Tool, ToolContext, parse_input};

/// Reports the `answers`, by question, that the permission callback added to the input.
///
/// It cannot tell who wrote them, so whoever runs it must drop any `answers` that came from the model.
pub struct AskUserQuestion;

/// Other fields are let through: by now the user has answered, and callbacks add fields of their own.
#[derive(Deserialize)]
struct Input {
    questions: Vec<Question>,
    answers: Option<BTreeMap<String, Option<Answer>>>,
}

#[derive(Deserialize)]
struct Question {
    question: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Answer {
    One(String),
    Several(Vec<String>),
}

#[async_trait]
impl Tool for AskUserQuestion {
    fn spec(&self) -> ToolSpec {
        let option = object_schema(
            json!({"label": {"type": "string"}, "description": {"type": "string"}}),
            &["label", "description"],
        );
        let question = object_schema(
            json!({
                "question": {"type": "string"},
                "header": {"type": "string", "description": "A word or two"},
                "options": {"type": "array", "items": option},
                "multiSelect": {"type": "boolean"},
            }),
            &["question", "header", "options", "multiSelect"],
        );
        ToolSpec {
            name: "AskUserQuestion".into(),
            description:
                "Ask the user 1-4 questions with 2-4 options each, when the decision is theirs. \
                          They can also answer in their own words."
                    .into(),
            input_schema: object_schema(
                json!({"questions": {"type": "array", "items": question}}),
                &["questions"],
            ),
            read_only: true,
        }
    }

    async fn run(&self, input: Value, _: &ToolContext) -> ToolOutput {
        report(input).unwrap_or_else(|failed| failed)
    }
}

fn report(input: Value) -> Result<ToolOutput, ToolOutput> {
    let asked = input.get("questions").cloned();
    let Input { questions, answers } = parse_input(input)?;
    let answers = answers.unwrap_or_default();
    let (mut lines, mut given) = (Vec::new(), BTreeMap::new());
    for Question { question } in &questions {
        let answer = match answers.get(question) {
            Some(Some(Answer::One(answer))) => answer.clone(),
            Some(Some(Answer::Several(answers))) => answers.join(", "),
            Some(None) | None => String::new(),
        };
        if answer.trim().is_empty() {
            lines.push(format!("Q: {question}\n(not answered)"));
        } else {
            lines.push(format!("Q: {question}\nA: {answer}"));
            given.insert(question, answer);
        }
    }
    if given.is_empty() {
        return Err(failure("The user gave no answer to these questions."));
    }
    Ok(ToolOutput::ok(shorten(&lines.join("\n\n"), MAX_OUTPUT_BYTES))
        .with_data(json!({"questions": asked, "answers": given})))
}
