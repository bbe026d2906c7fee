//! TodoWrite, AskUserQuestion and Skill.

use fleet_protocol::ToolStatus;
use fleet_tools::limits::{MAX_SKILL_BYTES, MAX_SKILL_LIST_BYTES, MAX_TODOS};
use fleet_tools::{AskUserQuestion, Skill, SkillTool, Tool, fill_arguments};
use serde_json::json;

use crate::fixture::Fixture;

fn skill(name: &str, description: &str, body: &str) -> Skill {
    let folder = format!("/skills/{name}").into();
    Skill { name: name.into(), description: description.into(), body: body.into(), folder }
}

#[tokio::test]
async fn each_todo_list_replaces_the_last_sound_one() {
    let fixture = Fixture::new(&[]);
    let todo =
        |content, status| json!({"content": content, "status": status, "activeForm": "Testing"});
    let (first, second) =
        (json!([todo("Test", "in_progress")]), json!([todo("Test", "completed")]));
    let output = fixture.run("TodoWrite", json!({"todos": first})).await;
    assert_eq!(output.data, json!({"oldTodos": [], "newTodos": first}));
    for (todos, cause) in [
        (vec![todo("Test", "done")], "`todos[0].status`"),
        (vec![todo(" ", "pending")], "`todos[0]`"),
        (vec![todo("Test", "pending"); MAX_TODOS + 1], "at most"),
    ] {
        assert!(fixture.failure("TodoWrite", json!({"todos": todos})).await.contains(cause));
    }
    let output = fixture.run("TodoWrite", json!({"todos": second})).await;
    assert_eq!(output.text, "List saved: 1 of 1 completed.");
    assert_eq!(output.data, json!({"oldTodos": first, "newTodos": second}));
}

#[tokio::test]
async fn answers_are_reported_by_question() {
    let context = Fixture::new(&[]).context();
    let questions = ["Which?", "Where?", "When?"]
        .map(|question| json!({"question": question, "header": "H", "options": [], "multiSelect": false}));
    let ask = |answers| {
        AskUserQuestion.run(json!({"questions": questions, "answers": answers}), &context)
    };
    let output = ask(json!({"Where?": ["Here", "There"], "Which?": "This"})).await;
    assert_eq!(
        output.text,
        "Q: Which?\nA: This\n\nQ: Where?\nA: Here, There\n\nQ: When?\n(not answered)"
    );
    assert_eq!(output.data["answers"], json!({"Where?": "Here, There", "Which?": "This"}));
    for answers in [json!(null), json!({}), json!({"Which?": ""}), json!({"Why?": "So"})] {
        assert_eq!(ask(answers).await.status, ToolStatus::Failed);
    }
    assert!(!AskUserQuestion.spec().input_schema.to_string().contains("answers"));
}

#[tokio::test]
async fn a_skill_is_listed_and_loaded() {
    let context = Fixture::new(&[]).context();
    let tool = SkillTool::new(vec![
        skill("ship", "Ships a\nrelease", "Ship $ARGUMENTS."),
        skill("ship", "Shadowed", ""),
        skill("vast", "Too long", &"x".repeat(MAX_SKILL_BYTES + 1)),
    ]);
    assert!(tool.spec().description.ends_with(":\n- ship: Ships a release\n- vast: Too long"));
    let output = tool.run(json!({"skill": "/ship", "args": "v2"}), &context).await;
    assert_eq!(output.text, "This skill's files are in /skills/ship\n\nShip v2.");
    assert_eq!(output.data, json!({"success": true, "commandName": "ship"}));
    for (name, cause) in [("sail", "[ship, vast]"), ("vast", "larger than")] {
        let output = tool.run(json!({"skill": name}), &context).await;
        assert!(
            output.status == ToolStatus::Failed && output.text.contains(cause),
            "{}",
            output.text
        );
    }
}

#[test]
fn many_skills_are_all_named_in_a_bounded_list() {
    let skills = (0..100).map(|n| skill(&format!("s{n}"), &"é".repeat(5_000), "")).collect();
    let description = SkillTool::new(skills).spec().description;
    assert!(description.contains("- s99: é") && description.len() < MAX_SKILL_LIST_BYTES + 1_000);
}

#[test]
fn arguments_are_filled_in_once() {
    for (body, args, expected) in [
        ("$ARGUMENTS/$ARGUMENTS", "a  b", "a  b/a  b"),
        ("$2 $1 $ARGUMENTS", "$2 $ARGUMENTS", "$ARGUMENTS $2 $2 $ARGUMENTS"),
        ("$1|$2|$3|$4", "\"a b\" #12 it's 'c", "a b|#12|it's|'c"),
        ("$1 $2 $0 $10 $é $$1 $", "a", "a $2 $0 $10 $é $a $"),
        ("Go.\n", "a", "Go.\n\nARGUMENTS: a"),
        ("Go $ARGUMENTS.\n", "", "Go .\n"),
        ("Go.\n", " ", "Go.\n"),
    ] {
        assert_eq!(fill_arguments(body, args), expected);
    }
}

#[test]
fn repeated_arguments_cannot_fill_the_memory() {
    let filled = fill_arguments(&"$1".repeat(100_000), &"a".repeat(32_000));
    assert!(filled.len() < 2 * fleet_tools::limits::MAX_FILLED_BYTES);
}
