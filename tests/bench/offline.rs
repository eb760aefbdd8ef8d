//! What needs no cluster: the resolver on a dense plan, `explain` on a large dump, and `check`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use plangate_tests::*;

use crate::fleet::{INSTALLED, Operator, Tenant, UPGRADE};
use crate::large;
use crate::results::{median_seconds, percentile};

pub const DECIDE: &str = "decide";
pub const CHECK: &str = "check";
pub const DIFF_LARGE: &str = "diff, large";
pub const DIFF_MEDIAN: &str = "diff, median";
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
    times.extend(diff(binary, &scratch).await?);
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

/// `diff` on the large bundle, and on the median of the real upgrades if those are at hand. Nothing
/// for a build without the command.
async fn diff(binary: &Path, scratch: &Scratch) -> Result<BTreeMap<String, f64>> {
    let mut times = BTreeMap::new();
    if !Command::new(binary)
        .args(["diff", "--help"])
        .output()?
        .status
        .success()
    {
        return Ok(times);
    }
    let time = async |folder: &Path, from: &str, to: &str| {
        let mut command = Command::new(binary);
        median(
            5,
            command
                .current_dir(folder)
                .args(["diff", "--from", from, "--to", to]),
        )
        .await
    };
    for version in [INSTALLED, UPGRADE] {
        let folder = scratch.path().join(version);
        std::fs::create_dir(&folder)?;
        for (number, file) in large::files(version)?.iter().enumerate() {
            std::fs::write(folder.join(format!("{number}.yaml")), file)?;
        }
    }
    times.insert(
        DIFF_LARGE.to_owned(),
        time(scratch.path(), INSTALLED, UPGRADE).await?,
    );
    if let Ok(real) = outside("upgrades") {
        let index: Value = serde_json::from_slice(&std::fs::read(real.join("expected.json"))?)?;
        let mut all = Vec::new();
        for pair in index.items("/pairs") {
            all.push(
                time(
                    &real.join(pair.text("/operator")),
                    pair.text("/from"),
                    pair.text("/to"),
                )
                .await?,
            );
        }
        times.extend(percentile(&all, 50).map(|median| (DIFF_MEDIAN.to_owned(), median)));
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
