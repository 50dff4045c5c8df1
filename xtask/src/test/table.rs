//! The table of what ran on what.

use std::collections::BTreeMap;
use std::time::Duration;

/// What a result rests on.
#[derive(Clone, Copy)]
pub enum Ground {
    Hardware,
    /// A real driver that computes on the processor.
    StandIn,
    /// Our own imitation of a vendor's driver.
    Emulated,
    /// The vendor's compiler took the code, and nothing ran it.
    CompiledOnly,
    Nothing,
}

#[derive(Clone)]
pub struct Row {
    pub back_end: String,
    pub driver: String,
    pub ground: Ground,
    pub passed: usize,
    /// What went wrong in each check that failed.
    pub failures: Vec<String>,
    /// The reason for each check that was skipped, or the one for all of them.
    pub skipped: Vec<String>,
    pub time: Duration,
}

impl Row {
    pub fn new(back_end: &str, driver: &str, ground: Ground) -> Self {
        let (back_end, driver) = (back_end.into(), driver.into());
        Self {
            back_end,
            driver,
            ground,
            passed: 0,
            failures: Vec::new(),
            skipped: Vec::new(),
            time: Duration::ZERO,
        }
    }

    fn cells(&self) -> [String; 7] {
        let ground =
            ["hardware", "software stand-in", "emulated", "compiled only", "nothing"][self.ground as usize];
        let mut counts = BTreeMap::<&str, usize>::new();
        self.skipped.iter().for_each(|reason| *counts.entry(reason).or_default() += 1);
        let skipped = counts.iter().map(|(reason, count)| match self.ground {
            Ground::Nothing => format!("all: {reason}"),
            _ => format!("{count}: {reason}"),
        });
        let [passed, failed, seconds] =
            [self.passed, self.failures.len(), self.time.as_secs_f64().round() as usize]
                .map(|it| it.to_string());
        let skipped = Vec::from_iter(skipped).join("; ").replace('\n', " ");
        [self.back_end.clone(), self.driver.clone(), ground.into(), passed, failed, seconds, skipped]
    }
}

/// The failures in full, and then the table.
pub fn draw(rows: &[Row]) -> String {
    let failures = rows.iter().flat_map(|row| {
        row.failures
            .iter()
            .map(move |failure| format!("{} on {} failed {failure}\n\n", row.back_end, row.driver))
    });
    let heads = ["back end", "driver", "ran on", "passed", "failed", "seconds", "skipped"].map(String::from);
    let lines = Vec::from_iter([heads].into_iter().chain(rows.iter().map(Row::cells)));
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let draw = |line: &[String; 7]| {
        let padded: String = (0..6).map(|column| format!("{:1$}  ", line[column], width(column))).collect();
        format!("{}\n", (padded + &line[6]).trim_end())
    };
    failures.chain(lines.iter().map(draw)).collect()
}
