//! The results as Markdown.

use std::fs;

use plangate_tests::*;

use crate::contender::Role;
use crate::results::{Results, Row, Workload};
use crate::targets::{self, Limit, Target};
use crate::{baseline, chart};

const BEGIN: &str = "<!-- written by `make bench-docs` -->\n";
const END: &str = "<!-- end of what is written -->\n";

pub fn publish(results: &Results) -> Result<()> {
    let page = repository().join("docs/performance.md");
    let text = fs::read_to_string(&page)?;
    let (before, (_, after)) = text
        .split_once(BEGIN)
        .and_then(|(before, rest)| Some((before, rest.split_once(END)?)))
        .context("docs/performance.md has lost its markers")?;
    fs::write(
        &page,
        format!("{before}{BEGIN}\n{}\n{END}{after}", markdown(results)),
    )?;
    Ok(fs::write(page.with_extension("svg"), chart::draw(results))?)
}

pub fn markdown(results: &Results) -> String {
    let rows = results.summary();
    let columns = "Workload | Policies | Who | Time | Settled | CPU | Control plane's CPU | Peak memory | Requests | Watches";
    let setting = results
        .setting
        .iter()
        .map(|(name, value)| format!("- {name}: {value}\n"));
    let at = Some(results.main_size())
        .filter(|size| *size > 0)
        .map(|size| format!(" at {size} policies"));
    format!(
        "## Targets{}\n\n{}\n## Figures\n\n{}{}{}{}\n## Setting\n\n{}",
        at.unwrap_or_default(),
        table(
            "What | Measured | Target | Met",
            targets::all(results).iter().map(target)
        ),
        table(columns, rows.iter().copied().map(line)),
        rows.iter().copied().filter_map(soak).collect::<String>(),
        commands(results).unwrap_or_default(),
        against_baseline(results),
        setting.collect::<String>(),
    )
}

fn table(columns: &str, lines: impl Iterator<Item = String>) -> String {
    let rule = "---|".repeat(columns.split('|').count());
    format!(
        "| {columns} |\n|{rule}\n{}",
        lines.map(|line| line + "\n").collect::<String>()
    )
}

fn target(target: &Target) -> String {
    let Target {
        what,
        measured,
        unit,
        ..
    } = target;
    let limit = match target.limit {
        Limit::AtMost(limit) => format!("at most {limit}{unit}"),
        Limit::AtLeast(limit) => format!("at least {limit}{unit}"),
    };
    let measured = match measured {
        None => "did not finish".to_owned(),
        Some(value) if unit.is_empty() => format!("{value:.0}"),
        Some(value) if *value < 10.0 => format!("{value:.2}{unit}"),
        Some(value) => format!("{value:.1}{unit}"),
    };
    format!(
        "| {what} | {measured} | {limit} | {} |",
        if target.is_met() { "yes" } else { "**no**" }
    )
}

pub fn line(row: &Row) -> String {
    let settled = match row.settled {
        None if row.workload < Workload::Idle => "not within the cap".to_owned(),
        // Only where one clock covers the workload, and there is a status to settle.
        Some(settled) if row.p99.is_none() && row.role != Role::Floor => duration(settled),
        _ => String::new(),
    };
    format!(
        "| {} | {} | {} | {}{} | {settled} | {:.2} s | {:.1} s | {:.1} MiB | {} | {} |",
        row.workload.title(),
        row.policies,
        row.contender,
        time(row),
        row.p99
            .map(|p99| format!("; p99 {}", duration(p99)))
            .unwrap_or_default(),
        row.cpu,
        row.control_plane_cpu,
        row.peak_mib,
        row.requests(),
        row.watches(),
    )
}

fn commands(results: &Results) -> Option<String> {
    let names = results.commands.values().next()?.keys();
    let columns: Vec<_> = ["Policies"]
        .into_iter()
        .chain(names.map(String::as_str))
        .collect();
    let lines = results.commands.iter().map(|(size, times)| {
        format!(
            "| {size} | {} |",
            times
                .values()
                .copied()
                .map(duration)
                .collect::<Vec<_>>()
                .join(" | ")
        )
    });
    Some(format!("\n{}", table(&columns.join(" | "), lines)))
}

fn against_baseline(results: &Results) -> String {
    let pairs = baseline::pairs(results);
    if pairs.is_empty() {
        return String::new();
    }
    let lines = pairs.into_iter().map(|(what, before, after)| {
        let (ratio, before, after) = (after / before, duration(before), duration(after));
        format!("| {what} | {before} | {after} | {ratio:.2}x |")
    });
    format!("\n{}", table("What | Baseline | plangate | Ratio", lines))
}

fn soak(row: &Row) -> Option<String> {
    let readings: Vec<_> = row
        .resident_mib
        .iter()
        .skip(1)
        .step_by(2)
        .map(|reading| format!("{reading:.1}"))
        .collect();
    let text = format!(
        "\nThe soak approved {} plans. Resident MiB after each tenth of it: {}.\n",
        row.plans,
        readings.join(", ")
    );
    (!readings.is_empty()).then_some(text)
}

pub fn time(row: &Row) -> String {
    let reached = if row.is_complete() {
        String::new()
    } else {
        format!(" for {} of {} plans", row.approved, row.plans)
    };
    duration(row.time) + &reached
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..0.1 => format!("{:.1} ms", seconds * 1000.0),
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        ..10.0 => format!("{seconds:.2} s"),
        _ => format!("{seconds:.1} s"),
    }
}
