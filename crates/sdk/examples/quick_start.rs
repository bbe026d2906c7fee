//! Documents the code in the current folder.
#![expect(clippy::print_stdout, reason = "an example")]

use fleet_sdk::{Options, PermissionMode, query};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let options = Options {
        permission_mode: Some(PermissionMode::AcceptEdits),
        max_budget_usd: Some("2".parse()?),
        ..Options::default()
    };
    let result = query("Describe the public functions under src/ in docs/api.md.", options)
        .await?
        .result()
        .await?;
    println!(
        "{} (${:.2})",
        result.result.unwrap_or(result.errors.join("; ")),
        result.total_cost_usd
    );
    Ok(())
}
