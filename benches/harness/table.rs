//! A group's results as a Markdown table.
//!
//! A ratio is a contender's cost divided by forkweave's: above 1, forkweave is ahead.

use std::{fmt, iter};

use super::{FORKWEAVE, SEQUENTIAL};

/// What a row's figures count.
#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Count,
}

impl Unit {
    fn format(self, figure: f64) -> String {
        let (scaled, suffix) = match self {
            Self::Seconds if figure < 1e-6 => (figure * 1e9, " ns"),
            Self::Seconds if figure < 1e-3 => (figure * 1e6, " µs"),
            Self::Seconds if figure < 1.0 => (figure * 1e3, " ms"),
            Self::Seconds => (figure, " s"),
            Self::Bytes => (figure, " B"),
            Self::Count => (figure, ""),
        };
        let decimals = usize::from(scaled < 100.0) + usize::from(scaled < 10.0);
        format!("{scaled:.decimals$}{suffix}")
    }
}

struct Row {
    workload: String,
    unit: Unit,
    costs: Vec<(&'static str, f64)>,
}

impl Row {
    fn cost(&self, contender: &str) -> Option<f64> {
        let (_, cost) = self.costs.iter().find(|(name, _)| *name == contender)?;
        Some(*cost)
    }

    /// There is none if either side is missing or cost nothing.
    fn ratio(&self, contender: &str) -> Option<f64> {
        Some(self.cost(contender)? / self.cost(FORKWEAVE)?).filter(|ratio| ratio.is_normal())
    }

    fn ratio_to_best_peer(&self) -> Option<f64> {
        let (best, _) = (self.costs.iter())
            .filter(|(name, _)| ![FORKWEAVE, SEQUENTIAL].contains(name))
            .min_by(|(_, a), (_, b)| a.total_cmp(b))?;
        self.ratio(best)
    }

    fn cell(&self, contender: &str) -> String {
        let cost = self.cost(contender).map(|cost| self.unit.format(cost));
        let cost = cost.unwrap_or_default();
        match self.ratio(contender) {
            Some(ratio) if contender != FORKWEAVE => format!("{cost} ({ratio:.2}x)"),
            _ => cost,
        }
    }
}

#[derive(Default)]
pub struct Table {
    /// Every contender but forkweave, in order of first appearance.
    rivals: Vec<&'static str>,
    rows: Vec<Row>,
}

impl Table {
    pub fn push(&mut self, workload: &str, unit: Unit, costs: Vec<(&'static str, f64)>) {
        for &(name, _) in &costs {
            if name != FORKWEAVE && !self.rivals.contains(&name) {
                self.rivals.push(name);
            }
        }
        self.rows.push(Row {
            workload: workload.to_owned(),
            unit,
            costs,
        });
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn geometric_mean(&self, ratio: impl Fn(&Row) -> Option<f64>) -> Option<f64> {
        let logs: Vec<f64> = self.rows.iter().filter_map(ratio).map(f64::ln).collect();
        (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
    }

    /// The table's text, column by column, each from its heading down to its mean.
    fn columns(&self) -> Vec<Vec<String>> {
        let times = |ratio: Option<f64>| ratio.map_or(String::new(), |r| format!("{r:.2}x"));
        let column = |heading: &str, cell: &dyn Fn(&Row) -> String, foot: String| -> Vec<_> {
            iter::once(heading.to_owned())
                .chain(self.rows.iter().map(cell))
                .chain([foot])
                .collect()
        };
        let mut columns = vec![
            column(
                "workload",
                &|row| row.workload.clone(),
                "geometric mean".into(),
            ),
            column(FORKWEAVE, &|row| row.cell(FORKWEAVE), String::new()),
        ];
        for rival in &self.rivals {
            let mean = self.geometric_mean(|row| row.ratio(rival));
            columns.push(column(rival, &|row| row.cell(rival), times(mean)));
        }
        columns.push(column(
            "best peer",
            &|row| times(row.ratio_to_best_peer()),
            times(self.geometric_mean(Row::ratio_to_best_peer)),
        ));
        columns
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![String::from("|"); self.rows.len() + 3];
        for (index, mut column) in self.columns().into_iter().enumerate() {
            let widths = column.iter().map(|cell| cell.chars().count());
            let width = widths.max().unwrap_or_default();
            let is_label = index == 0;
            column.insert(1, "-".repeat(width - 1) + if is_label { "-" } else { ":" });
            for (line, cell) in lines.iter_mut().zip(column) {
                *line += &if is_label {
                    format!(" {cell:<width$} |")
                } else {
                    format!(" {cell:>width$} |")
                };
            }
        }
        lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
