//! The limit on JSON that comes from outside and is then stored.

use serde_json::Value;

/// Leaves room for a journal's own nesting within the 128 levels that a JSON reader accepts.
const MAX_LEVELS: usize = 64;

/// Refuses a value that a journal could store and then not read back.
pub fn check_nesting(value: &Value) -> Result<(), String> {
    match fits(value, MAX_LEVELS) {
        true => Ok(()),
        false => Err(format!("it is nested more than {MAX_LEVELS} levels deep")),
    }
}

fn fits(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(|it| fits(it, levels - 1)),
        Value::Object(fields) => levels > 0 && fields.values().all(|it| fits(it, levels - 1)),
        _ => true,
    }
}
