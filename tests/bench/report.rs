//! The results as Markdown.

use crate::results::{Results, Row};

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.1 => format!("{:.1} ms", seconds * 1000.0),
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        ..10.0 => format!("{seconds:.2} s"),
        _ => format!("{seconds:.1} s"),
    }
}

pub fn line(row: &Row) -> String {
    let mut time = duration(row.time);
    time.extend(row.p99.map(|p99| format!(", p99 {}", duration(p99))));
    if !row.is_complete() {
        time += &format!(" ({} of {} plans)", row.approved, row.plans);
    }
    format!(
        "| {} | {} | {time} | {} | {:.2} s | {:.1} s | {:.1} MiB | {} | {} |",
        row.policies,
        row.contender,
        row.settled.map_or("not reached".into(), duration),
        row.cpu,
        row.control_plane_cpu,
        row.peak_mib,
        row.requests(),
        row.watches(),
    )
}

pub fn markdown(results: &Results) -> String {
    let header = "workload | Policies | Who | Time | Settled | CPU | Control plane's CPU | Peak memory | Requests | Watches |\n";
    header.to_owned() + &results.summary().iter().map(|row| format!("{:?} {}\n", row.workload, line(row))).collect::<String>()
}
