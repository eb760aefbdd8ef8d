//! Over each recording, `explain` on files foretells what the controller then does, word for word.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plangate_tests::*;

use crate::cli;

const MANAGED: &str = "operatorpolicy.policy.open-cluster-management.io/managed";

/// Each snapshot in which a plan waits is tried under refusing policies and under allowing ones.
pub fn all() -> Vec<Scenario> {
    let recordings = repository().join("tests/recordings");
    let files = with_a_waiting_plan(&recordings).expect("the recordings");
    assert!(files.len() >= 127, "recordings are missing");
    let mut scenarios = Vec::new();
    for file in files {
        let snapshot = file.strip_prefix(&recordings).unwrap_or(&file);
        for (policies, refuse) in [("refusing", true), ("allowing", false)] {
            let name = format!(
                "explain_and_the_controller_agree::{}::{policies}",
                snapshot.with_extension("").display()
            );
            let file = file.clone();
            scenarios.push(Scenario::new(name, move |ctx| agree(ctx, file, refuse)));
        }
    }
    scenarios
}

fn with_a_waiting_plan(recordings: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for folder in files_in(recordings)? {
        for file in files_in(&folder)? {
            if file.extension().is_some_and(|ending| ending == "yaml")
                && std::fs::read_to_string(&file)?.contains("phase: RequiresApproval")
            {
                found.push(file);
            }
        }
    }
    Ok(found)
}

/// The recording's objects, made fit to be created in the scenario's namespace.
fn recorded(ctx: &TestContext, file: &Path) -> Result<Vec<Value>> {
    let list = read_yaml(file)?.remove(0);
    let kinds = [OPERATOR_GROUP, CSV, PLAN, SUBSCRIPTION].map(|kind| kind.kind);
    let is_wanted = |object: &&Value| {
        kinds.contains(&object.text("/kind")) && object.namespace() == "operators"
    };
    let moved = |object: &Value| {
        // With its targets, a CSV would provide its package to the other scenarios.
        let mut object = object.clone().with(json!({"metadata": {
            "namespace": ctx.ns, "uid": null, "resourceVersion": null, "ownerReferences": null,
            "annotations": {"olm.targetNamespaces": null},
        }}));
        if object["status"]["installPlanRef"].is_object() {
            // Without its conditions, an outdated plan is not deleted while the test looks at it.
            object = object
                .with(json!({"status": {"conditions": null, "installPlanRef": {"uid": null}}}));
        }
        // Recordings that run side by side have other CSVs in ConfigMaps of the same name.
        let steps = object
            .pointer_mut("/status/plan")
            .and_then(Value::as_array_mut);
        for step in steps.into_iter().flatten() {
            let manifest = &mut step["resource"]["manifest"];
            let mut pointer: Value = serde_json::from_str(manifest.text("")).unwrap_or_default();
            if pointer["kind"] == CONFIG_MAP.kind {
                pointer["name"] = ctx.unique(pointer.text("/name")).into();
                *manifest = pointer.to_string().into();
            }
        }
        object
    };
    Ok(list
        .items("/items")
        .iter()
        .filter(is_wanted)
        .map(moved)
        .collect())
}

/// A policy for each package that a person subscribed to. With `refuse`, the first one allows no
/// version on offer.
fn policies(ctx: &TestContext, objects: &[Value], refuse: bool) -> Vec<Value> {
    let by_hand = |object: &&Value| {
        object["kind"] == SUBSCRIPTION.kind && object.annotation("olm.generated-by").is_none()
    };
    let packages: BTreeSet<_> = objects
        .iter()
        .filter(by_hand)
        .map(|object| object.text("/spec/name"))
        .collect();
    let policy = |(at, package): (usize, &str)| {
        let as_it_is = json!({"channel": null, "source": null, "sourceNamespace": null});
        let range = (refuse && at == 0).then_some("99");
        ctx.policy(&Package::new(package))
            .spec(json!({"subscription": as_it_is, "versionRange": range}))
    };
    packages.into_iter().enumerate().map(policy).collect()
}

/// The controller must not act on half of the recording, so the plans come last, in the order in
/// which they count.
async fn create_all(ctx: &TestContext, objects: &[Value], policies: &[Value]) -> Result<()> {
    ctx.olm().pause(&ctx.ns).await;
    let (mut plans, others): (Vec<_>, Vec<_>) = objects
        .iter()
        .partition(|object| object["kind"] == PLAN.kind);
    for object in others.iter().copied().chain(policies) {
        ctx.create(object).await?;
    }
    for policy in policies {
        let package = Package::new(policy.name());
        ctx.until_policy(policy.name(), "a status", |_| true)
            .await?;
        if others
            .iter()
            .filter(|object| object.text("/spec/name") == package.name)
            .count()
            == 1
        {
            ctx.until_subscription(&package, "marked", |subscription| {
                subscription.label(MANAGED).is_some()
            })
            .await?;
        }
    }
    plans.sort_by_key(|plan| {
        Reverse((
            plan["spec"]["approved"] == true,
            plan["spec"]["generation"].as_i64(),
        ))
    });
    for plan in plans {
        unpack(ctx, plan).await?;
        ctx.create(plan).await?;
    }
    Ok(())
}

/// The recordings leave out the bundles' ConfigMaps, so each gets a plain CSV.
async fn unpack(ctx: &TestContext, plan: &Value) -> Result<()> {
    for step in plan.items("/status/plan") {
        let pointer: Value = serde_json::from_str(step.text("/resource/manifest"))?;
        if step["resource"]["kind"] == CSV.kind && pointer["kind"] == CONFIG_MAP.kind {
            let bundle = Package::new("any")
                .bundle("1.0.0")
                .csv_named(step.text("/resolving"));
            let files = [bundle.csv_object("").to_string().into_bytes()];
            let namespace = pointer.text("/namespace");
            ctx.create_namespace(namespace).await?;
            ctx.apply(&config_map_of(namespace, pointer.text("/name"), files))
                .await?;
        }
    }
    Ok(())
}

async fn agree(ctx: TestContext, file: PathBuf, refuse: bool) -> Result<()> {
    let objects = recorded(&ctx, &file)?;
    let policies = policies(&ctx, &objects, refuse);
    let explained = cli(&ctx, "explain -o json", &[&objects, &policies])
        .await?
        .json()?;
    let status = cli(&ctx, "status -o json", &[&objects, &policies])
        .await?
        .json()?;
    create_all(&ctx, &objects, &policies).await?;

    if let Some(plan) = explained
        .items("/plans")
        .iter()
        .find(|plan| plan["outcome"] == "approve")
    {
        let approved = ctx
            .until_object(PLAN, plan.text("/name"), "approved", |p| {
                p["spec"]["approved"] == true
            })
            .await?;
        let record: Value =
            serde_json::from_str(approved.annotation("plangate/approval").unwrap_or("null"))?;
        let allowed: Vec<_> = plan
            .items("/csvs")
            .iter()
            .filter(|csv| csv["verdict"] == "allowed")
            .collect();
        ensure!(
            record
                .as_object()
                .is_some_and(|record| record.len() == allowed.len()),
            "{record} is not {plan}"
        );
        let agrees = |csv: &&Value| record[csv.text("/name")]["policy"] == csv["policy"];
        ensure!(allowed.iter().all(agrees), "{record} is not {plan}");
        return Ok(());
    }

    let words = |hold: &Value, name: &str| {
        json!([hold[name], hold["reason"], hold["message"], hold["remedy"]])
    };
    let csvs = explained
        .items("/plans")
        .iter()
        .flat_map(|plan| plan.items("/csvs"));
    let foretold: Vec<_> = csvs.map(|csv| words(csv, "name")).collect();
    let is_ours = |hold: &&Value| {
        hold.is_object() && !["OlmBlocked", "UpgradeFailed"].contains(&hold.text("/reason"))
    };
    for policy in &policies {
        let row = status
            .items("/subscriptions")
            .iter()
            .find(|row| row["package"] == policy.name())
            .context("no row")?;
        let own = Some(&row["hold"]).filter(is_ours);
        ctx.until_policy(
            policy.name(),
            &format!("{own:?} first, and only holds among {foretold:?}"),
            |policy| {
                let holds: Vec<_> = policy
                    .items("/status/holds")
                    .iter()
                    .filter(is_ours)
                    .collect();
                own.is_none_or(|own| holds.first() == Some(&own))
                    && holds.iter().all(|h| foretold.contains(&words(h, "csv")))
            },
        )
        .await?;
    }
    let plans = ctx.list(PLAN, &ctx.ns).await?;
    ensure!(
        plans
            .iter()
            .all(|plan| plan.annotation("plangate/approval").is_none()),
        "explain foretold no approval"
    );
    Ok(())
}
