//! The Skill tool: instructions that are loaded only when a task needs them.

use std::path::PathBuf;

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::limits::{
    MAX_SKILL_ARGUMENT_BYTES, MAX_SKILL_BYTES, MAX_SKILL_LIST_BYTES, MAX_SKILL_SUMMARY_BYTES,
};
use crate::page::{shorten, show_path};
use crate::tool::{failure, object_schema};
use crate::{Tool, ToolContext, fill_arguments, parse_input};

/// Instructions for one kind of task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skill {
    /// What the model calls it.
    pub name: String,
    /// When to use it.
    pub description: String,
    /// The instructions, which may have placeholders for [`fill_arguments`].
    pub body: String,
    /// Where the files that it refers to are.
    pub folder: PathBuf,
}

/// Lists skills in its description, and gives one's instructions when called.
pub struct SkillTool {
    skills: Vec<Skill>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    skill: String,
    args: Option<String>,
}

impl SkillTool {
    /// A tool for these skills. Of two with the same name, the first counts.
    pub fn new(mut skills: Vec<Skill>) -> Self {
        let mut names = std::collections::BTreeSet::new();
        skills.retain(|skill| names.insert(skill.name.clone()));
        Self { skills }
    }

    /// Every skill is named. Their descriptions share the room.
    fn list(&self) -> String {
        let room = (MAX_SKILL_LIST_BYTES / self.skills.len().max(1)).min(MAX_SKILL_SUMMARY_BYTES);
        let entry = |skill: &Skill| {
            let summary = skill.description.split_whitespace().collect::<Vec<_>>().join(" ");
            format!("\n- {}: {}", skill.name, shorten(&summary, room))
        };
        self.skills.iter().map(entry).collect()
    }

    fn load(&self, input: Value) -> Result<ToolOutput, ToolOutput> {
        let Input { skill: asked, args } = parse_input(input)?;
        // Users name skills as slash commands, and models copy that.
        let name = asked.trim().trim_start_matches('/');
        let skill = self.skills.iter().find(|skill| skill.name == name).ok_or_else(|| {
            let names: Vec<_> = self.skills.iter().map(|skill| skill.name.as_str()).collect();
            failure(&format!(
                "There is no skill named `{name}`. Choose from: [{}].",
                names.join(", ")
            ))
        })?;
        let args = args.unwrap_or_default();
        if args.len() > MAX_SKILL_ARGUMENT_BYTES {
            return Err(failure(&format!(
                "`args` can have at most {MAX_SKILL_ARGUMENT_BYTES} bytes."
            )));
        }
        let body = fill_arguments(&skill.body, &args);
        if body.len() > MAX_SKILL_BYTES {
            return Err(failure(&format!(
                "The skill `{name}` is larger than {MAX_SKILL_BYTES} bytes."
            )));
        }
        Ok(ToolOutput::ok(format!(
            "This skill's files are in {}\n\n{body}",
            show_path(&skill.folder)
        ))
        .with_data(json!({"success": true, "commandName": name})))
    }
}

#[async_trait]
impl Tool for SkillTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "Skill".into(),
            description: format!(
                "Load a skill's instructions, then follow them. Do so first when the task fits one of these:{}",
                self.list()
            ),
            input_schema: object_schema(
                json!({"skill": {"type": "string"}, "args": {"type": "string"}}),
                &["skill"],
            ),
            read_only: true,
        }
    }

    async fn run(&self, input: Value, _: &ToolContext) -> ToolOutput {
        self.load(input).unwrap_or_else(|failed| failed)
    }
}
