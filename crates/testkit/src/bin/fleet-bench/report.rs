//! The results, as a Markdown table.

use crate::meter::Cost;

const HEADER: &str = "\
| Scenario | Measure | Fleet | Claude Code | Ratio | Target |
| --- | --- | ---: | ---: | ---: | --- |
";

pub(crate) struct Comparison {
    pub(crate) scenario: &'static str,
    /// The CLI must take at least this many times Fleet's CPU.
    pub(crate) target: u64,
    pub(crate) fleet: Cost,
    pub(crate) claude: Cost,
}

impl Comparison {
    pub(crate) fn meets_target(&self) -> bool {
        self.fleet.cpu_micros * self.target <= self.claude.cpu_micros
    }

    fn rows(&self) -> [String; 3] {
        let Comparison { scenario, fleet, claude, .. } = self;
        let target = format!(
            "1/{}: {}",
            self.target,
            if self.meets_target() { "met" } else { "**missed**" }
        );
        let millis = |fleet, claude| figures(fleet, claude, 1e3, "ms");
        [
            format!(
                "| {scenario} | CPU | {} | {target} |\n",
                millis(fleet.cpu_micros, claude.cpu_micros)
            ),
            format!("| | Wall time | {} | |\n", millis(fleet.wall_micros, claude.wall_micros)),
            format!(
                "| | Peak RSS | {} | |\n",
                figures(fleet.rss_bytes, claude.rss_bytes, 1e6, "MB")
            ),
        ]
    }
}

pub(crate) fn table(comparisons: &[Comparison]) -> String {
    HEADER.to_owned() + &comparisons.iter().flat_map(Comparison::rows).collect::<String>()
}

fn figures(fleet: u64, claude: u64, per_unit: f64, unit: &str) -> String {
    let (fleet, claude) = (fleet as f64 / per_unit, claude as f64 / per_unit);
    format!("{fleet:.1} {unit} | {claude:.1} {unit} | 1/{:.1}", claude / fleet)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_is_met_up_to_the_exact_ratio() {
        let comparison = |cpu_micros| Comparison {
            scenario: "One turn",
            target: 15,
            fleet: Cost { cpu_micros, wall_micros: 25_000, rss_bytes: 10_000_000 },
            claude: Cost { cpu_micros: 300_000, wall_micros: 500_000, rss_bytes: 135_000_000 },
        };
        let rows = "\
| One turn | CPU | 20.0 ms | 300.0 ms | 1/15.0 | 1/15: met |
| | Wall time | 25.0 ms | 500.0 ms | 1/20.0 | |
| | Peak RSS | 10.0 MB | 135.0 MB | 1/13.5 | |
";
        assert_eq!(table(&[comparison(20_000)]), format!("{HEADER}{rows}"));
        assert!(table(&[comparison(20_001)]).contains("1/15: **missed**"));
    }
}
