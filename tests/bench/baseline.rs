//! plangate against another build of itself, which has run beside it.

use crate::contender::Role;
use crate::results::{Results, Workload};

/// Each thing that both have timed, with the baseline's seconds and then plangate's.
pub fn pairs(results: &Results) -> Vec<(String, f64, f64)> {
    let (rows, mut pairs) = (results.summary(), Vec::new());
    for before in rows.iter().filter(|row| row.role == Role::Baseline) {
        let case = (before.workload, before.policies, Role::Plangate);
        let after = rows
            .iter()
            .find(|row| (row.workload, row.policies, row.role) == case);
        let Some(after) = after else { continue };
        let name = format!("{}, {}", before.workload.title(), before.policies);
        // These two last as long as they are told to.
        if matches!(before.workload, Workload::Idle | Workload::Soak) {
            pairs.push((format!("{name}: CPU"), before.cpu, after.cpu));
        } else {
            pairs.push((name, before.time, after.time));
        }
    }
    let Some(baseline) = &results.baseline else {
        return pairs;
    };
    for (name, before) in &baseline.offline {
        pairs.extend(
            results
                .offline
                .get(name)
                .map(|after| (name.clone(), *before, *after)),
        );
    }
    for (size, commands) in &baseline.commands {
        for (name, before) in commands {
            let after = results.commands.get(size).and_then(|times| times.get(name));
            pairs.extend(after.map(|after| (format!("{name}, {size}"), *before, *after)));
        }
    }
    pairs
}
