//! What needs no cluster: the resolver on a dense plan, `explain` on a large dump, and `check`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use plangate_tests::*;

use crate::fleet::{Operator, Tenant};
use crate::results::median_seconds;

pub const DECIDE: &str = "decide";
pub const CHECK: &str = "check";
pub const FORMATS: [&str; 2] = ["json", "yaml"];
const DUMP_BYTES: usize = 50_000_000;

pub async fn measure(binary: &Path) -> Result<BTreeMap<String, f64>> {
    let (scratch, own) = (Scratch::new()?, std::env::current_exe()?);
    let decide = run(Command::new(own.with_file_name("examples/dense_plan")))
        .await?
        .trim()
        .parse()?;
    let policy = repository().join("examples/upgrade-on-weekends.yaml");
    let check = median(51, Command::new(binary).args(["check", "-f"]).arg(policy)).await?;
    let mut times = BTreeMap::from([(DECIDE.to_owned(), decide), (CHECK.to_owned(), check)]);
    let dump = dump();
    for (format, text) in FORMATS
        .into_iter()
        .zip([serde_json::to_string(&dump)?, serde_yaml::to_string(&dump)?])
    {
        let file = scratch.write(&format!("dump.{format}"), text)?;
        times.insert(
            format!("parse {format}"),
            median(5, Command::new(&own).arg("parse").arg(&file)).await?,
        );
        let explain = median(
            5,
            Command::new(binary)
                .args(["explain", "-A", "-f"])
                .arg(&file),
        )
        .await?;
        times.insert(format!("explain {format}"), explain);
    }
    Ok(times)
}

/// The yardstick for `explain`: a process that reads the file into a tree, and does not even free
/// that.
pub fn parse(file: &Path) -> Result<()> {
    let text = std::fs::read_to_string(file)?;
    let is_json = file
        .extension()
        .is_some_and(|extension| extension == "json");
    let tree: Value = if is_json {
        serde_json::from_str(&text)?
    } else {
        serde_yaml::from_str(&text)?
    };
    std::hint::black_box(Box::leak(Box::new(tree)));
    Ok(())
}

/// As many namespaces, each with an allowed upgrade waiting, as fill the dump.
fn dump() -> Value {
    let (mut items, mut bytes) = (Vec::new(), 0);
    for index in 0.. {
        let tenant = Tenant::from(Operator::new(index, &format!("tenant-{index}")));
        let identity = json!({"metadata": {"name": "install", "uid": tenant.namespace, "creationTimestamp": now()}});
        let (operator, plan) = (&tenant.operators[0], tenant.plan().with(identity));
        let subscription = operator
            .subscription()
            .with(json!({"status": operator.waiting(&plan)}));
        let objects = [
            operator.policy(),
            tenant.group(),
            subscription,
            operator.csv(),
            plan,
        ];
        bytes += objects
            .iter()
            .map(|object| object.to_string().len())
            .sum::<usize>();
        items.extend(objects);
        if bytes >= DUMP_BYTES {
            break;
        }
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// From the start of a process to its end.
async fn median(runs: usize, command: &mut Command) -> Result<f64> {
    median_seconds(runs, async move || {
        ensure!(
            command.stdout(Stdio::null()).status()?.success(),
            "{command:?} failed"
        );
        Ok(())
    })
    .await
}
