//! The results at the main size, as bars in SVG.

use crate::contender::Role;
use crate::report;
use crate::results::{Results, Row, Workload};

const WIDTH: usize = 860;
const NAMES: usize = 270;
const LONGEST_BAR: f64 = 410.0;
const LINE: usize = 22;

/// A bar's length, and the text beside it.
type Measure = fn(&Row) -> (f64, String);

const TIME: Measure = |row| (row.time, report::time(row));
const PANELS: [(Workload, &str, Measure); 6] = [
    (Workload::Cold, "time to the last approval", TIME),
    (Workload::Burst, "time to the last approval", TIME),
    (Workload::Backlog, "time to the last approval", TIME),
    (Workload::Single, "median", TIME),
    (Workload::Cold, "peak memory", |row| {
        (row.peak_mib, format!("{:.0} MiB", row.peak_mib))
    }),
    (Workload::Cold, "requests", |row| {
        (row.requests() as f64, row.requests().to_string())
    }),
];

pub fn draw(results: &Results) -> String {
    let (summary, size) = (results.summary(), results.main_size());
    let (mut shapes, mut y) = (Vec::new(), LINE / 4);
    for (workload, title, measure) in PANELS {
        let rows: Vec<_> = summary
            .iter()
            .filter(|row| (row.workload, row.policies) == (workload, size))
            .collect();
        let Some(longest) = rows.iter().map(|row| measure(row).0).reduce(f64::max) else {
            continue;
        };
        y += LINE;
        shapes.push(text(
            12,
            y,
            r#"font-weight="bold""#,
            &format!("{}, {size} policies: {title}", workload.title()),
        ));
        for row in rows {
            y += LINE;
            let (value, label) = measure(row);
            let (length, top) = ((value / longest * LONGEST_BAR).ceil() as usize, y - 13);
            let color = if row.role == Role::Plangate {
                "#0969da"
            } else {
                "#afb8c1"
            };
            shapes.push(text(NAMES - 8, y, r#"text-anchor="end""#, &row.contender));
            shapes.push(format!(
                r#"<rect x="{NAMES}" y="{top}" width="{length}" height="16" fill="{color}"/>"#
            ));
            shapes.push(text(
                NAMES + length + 6,
                y,
                r#"text-anchor="start""#,
                &label,
            ));
        }
        y += LINE / 2;
    }
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
{}
</svg>
"#,
        y + LINE / 4,
        shapes.join("\n"),
    )
}

fn text(x: usize, y: usize, style: &str, words: &str) -> String {
    format!(
        r#"<text x="{x}" y="{y}" {style}>{}</text>"#,
        words.replace('&', "&amp;").replace('<', "&lt;")
    )
}
