//! Seeded namespaces of three to eight operators. Policies arrive and are redelivered, catalogs
//! gain and withdraw releases, the controller crashes, etcd is restored, and an upgrade fails.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use plangate_tests::objects::planned_csvs;
use plangate_tests::*;

use crate::model::{Model, Operator, UPDATES, Versions};

/// Versions above all of the model's.
const WITHDRAWN: &str = "1.99.0";
const FAILING: &str = "1.98.0";

fn seeded(variable: &str, default: &str, name: &str, restores: bool) -> Vec<Scenario> {
    let seeds = std::env::var(variable).unwrap_or(default.to_owned());
    let bounds = seeds
        .split_once("..")
        .and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    let scenario = |seed: u64| {
        Scenario::new(format!("{name}::seed_{seed:03}"), move |ctx| {
            play(ctx, seed, restores)
        })
    };
    bounds
        .expect("seeds are a range such as 20..40")
        .map(scenario)
        .collect()
}

pub fn all() -> Vec<Scenario> {
    seeded(
        "PLANGATE_SEEDS",
        "0..10",
        "a_random_namespace_ends_with_nothing_stuck",
        false,
    )
}

/// Each needs a cluster of its own.
pub fn with_restores() -> Vec<Scenario> {
    seeded(
        "PLANGATE_RESTORE_SEEDS",
        "0..2",
        "a_restored_random_namespace_ends_with_nothing_stuck",
        true,
    )
}

#[derive(Clone, Copy)]
enum Step {
    Arrive(usize),
    /// Of a policy that has arrived, if there is one.
    Redeliver,
    /// Such a policy's channel gets a release that it refuses, loses it, and only then the policy
    /// allows it.
    Withdraw,
    UpdateCatalog,
    Crash,
    /// The first takes the backup, and the second restores it.
    Restore,
}

async fn play(ctx: TestContext, seed: u64, restores: bool) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let model = Model::random(&mut rng, &ctx);
    let mut steps: Vec<_> = (0..model.0.len()).map(Step::Arrive).collect();
    steps.extend(
        [Step::UpdateCatalog; UPDATES]
            .into_iter()
            .chain([Step::Crash, Step::Redeliver].repeat(2)),
    );
    steps.extend(
        [Step::Withdraw]
            .into_iter()
            .chain([Step::Restore].repeat(if restores { 2 } else { 0 })),
    );
    rng.shuffle(&mut steps);
    steps.extend((!restores).then_some(Step::Crash));

    ctx.prepare(model.bundles(0)).await?;
    let mut controller = ctx.start_controller(&[]).await?;
    // Real OLM takes seconds for what the stand-in does at once.
    let longest_gap = Duration::from_secs(if ctx.has_real_olm() { 10 } else { 1 });
    // By operator: the policy as Git has it, and the resource version from which it binds.
    let (mut policies, mut arrivals) = (BTreeMap::<usize, Value>::new(), BTreeMap::new());
    let (mut update, mut backup) = (0, None);
    for step in steps {
        tokio::time::sleep(longest_gap.mul_f64(rng.f64().powi(2))).await;
        match (step, rng.choice(policies.keys().copied())) {
            (Step::Arrive(index), _) => {
                if let Some(policy) = model.policy(&ctx, index) {
                    arrivals.insert(index, ctx.apply(&policy).await?.resource_version());
                    policies.insert(index, policy);
                }
            }
            (Step::Redeliver, Some(index)) => {
                // A policy that no controller has seen cannot be missed.
                ctx.until_policy(policies[&index].name(), "seen", |_| true)
                    .await?;
                ctx.delete(POLICY, &ctx.ns, policies[&index].name()).await?;
                tokio::time::sleep(longest_gap.mul_f64(2.0 * rng.f64())).await;
                ctx.apply(&policies[&index]).await?;
            }
            (Step::Withdraw, Some(index)) => {
                let policy =
                    withdraw_a_release(&ctx, &model.0[index].package, &policies[&index]).await?;
                policies.insert(index, policy);
            }
            (Step::Redeliver | Step::Withdraw, None) => {}
            (Step::UpdateCatalog, _) => {
                update += 1;
                ctx.publish(model.bundles(update)).await?;
            }
            (Step::Crash, _) => {
                controller.kill();
                controller = ctx.spawn_controller(ctx.new_proxy().await?, &[]).await?;
            }
            (Step::Restore, _) => match backup.take() {
                None => backup = Some((ctx.back_up().await?, arrivals.clone())),
                Some((backup, arrived)) => {
                    nothing_refused_was_released(&ctx, &model, &arrivals)?;
                    ctx.restore(&backup).await?;
                    ctx.publish([]).await?;
                    arrivals = arrived;
                    for (index, policy) in &policies {
                        let version = ctx.apply(policy).await?.resource_version();
                        arrivals.entry(*index).or_insert(version);
                    }
                }
            },
        }
    }
    let outcome = async {
        // Only the stand-in's bundles can be given defects.
        let can_go_back: Vec<_> = policies
            .keys()
            .copied()
            .filter(|index| !model.must_ever_upgrade(*index))
            .collect();
        if let Some(index) = rng.choice(can_go_back).filter(|_| !ctx.has_real_olm()) {
            let defect =
                [Defect::NeverReady, Defect::BrokenStep, Defect::InvalidCsv][rng.usize(..3)];
            fail_an_upgrade(&ctx, &model, &model.0[index].package, defect).await?;
        }
        comes_to_rest(&ctx, &model).await
    };
    let outcome = outcome.await;
    nothing_refused_was_released(&ctx, &model, &arrivals)
        .and(outcome)
        .map_err(|error| error.context(format!("with the catalog\n{model}")))
}

/// Returns the policy as it is afterwards.
async fn withdraw_a_release(ctx: &TestContext, package: &Package, policy: &Value) -> Result<Value> {
    let csv = package.csv(WITHDRAWN);
    ctx.until_policy(policy.name(), "seen", |_| true).await?;
    ctx.publish([package
        .bundle(WITHDRAWN)
        .skip_range(&format!("<{WITHDRAWN}"))])
        .await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    ctx.withdraw(&csv).await?;
    // A plan that is younger than five seconds counts as the catalog's latest word.
    tokio::time::sleep(Duration::from_secs(if ctx.has_real_olm() { 20 } else { 7 })).await;
    let versions: Value = policy
        .items("/spec/versions")
        .iter()
        .cloned()
        .chain([csv.into()])
        .collect();
    let allowing = policy.clone().spec(json!({"versions": versions}));
    ctx.apply(&allowing).await.map(|_| allowing)
}

/// Follows the remedy afterwards.
async fn fail_an_upgrade(
    ctx: &TestContext,
    model: &Model,
    package: &Package,
    defect: Defect,
) -> Result<()> {
    let csv = package.csv(FAILING);
    ctx.until_subscription(package, "installed", |s| {
        s["status"]["installedCSV"].is_string()
    })
    .await?;
    ctx.allow_in(&format!("{}/{}", ctx.ns, package.name), &csv)
        .await?;
    ctx.publish([package
        .bundle(FAILING)
        .skip_range(&format!("<{FAILING}"))
        .defect(defect)])
        .await?;
    ctx.held(&package.name, &csv, "UpgradeFailed").await?;
    ctx.until("the holds to tell the truth", || async {
        ctx.quiet(Duration::from_secs(2)).await?;
        holds_tell_the_truth(ctx, model).map(|()| true)
    })
    .await?;
    ctx.recover_as_told(&ctx.held(&package.name, &csv, "UpgradeFailed").await?)
        .await?;
    ctx.withdraw(&csv).await?;
    let has_recovered = |policy: &Value| {
        policy
            .items("/status/holds")
            .iter()
            .all(|hold| hold["csv"] != csv)
    };
    ctx.until_policy(&package.name, "recovered", has_recovered)
        .await
        .map(drop)
}

/// An operator that is not healthy at the newest version that its policy allows and its channel
/// lists has a hold. One that is has none but a refusal of something newer.
fn holds_tell_the_truth(ctx: &TestContext, model: &Model) -> Result<()> {
    let (catalog, csvs) = (ctx.catalog(), ctx.env.informer.objects(CSV, &ctx.ns));
    for (index, Operator { package, .. }) in model
        .0
        .iter()
        .enumerate()
        .filter(|(_, it)| it.allowed.is_some())
    {
        let policy = ctx
            .env
            .informer
            .object(POLICY, &ctx.ns, &package.name)
            .context("a policy is missing")?;
        let is_allowed = |bundle: &&Bundle| {
            policy.items("/spec/versions").contains(&json!(bundle.name))
                || model
                    .identify(&bundle.name)
                    .is_some_and(|(_, minor)| model.allows(index, minor))
        };
        let channel: Vec<_> = catalog.channel(&package.name, "stable").collect();
        let newest = channel
            .iter()
            .position(is_allowed)
            .context("nothing is allowed")?;
        // One that was installed before its policy came can be further on.
        let runs = |bundle: &&Bundle| {
            csvs.iter()
                .any(|csv| csv.name() == bundle.name && csv["status"]["phase"] == "Succeeded")
        };
        let is_own = |hold: &&Value| {
            hold["csv"]
                .as_str()
                .is_none_or(|csv| csv.starts_with(&package.csv("")))
        };
        let holds: Vec<_> = policy
            .items("/status/holds")
            .iter()
            .filter(is_own)
            .collect();
        // OLM cannot replace the plan for a withdrawn release while the namespace fails.
        let is_a_refusal = |hold: &Value| {
            hold["reason"] == "VersionNotAllowed"
                || (hold["reason"] == "Outdated" && hold["csv"] == package.csv(WITHDRAWN))
        };
        match channel[..=newest].iter().any(runs) {
            true => ensure!(
                holds.iter().all(|hold| is_a_refusal(hold)),
                "a false alarm: {holds:?}"
            ),
            false => ensure!(
                !holds.is_empty(),
                "{} is short of {} in silence",
                package.name,
                channel[newest].name
            ),
        }
    }
    Ok(())
}

async fn comes_to_rest(ctx: &TestContext, model: &Model) -> Result<()> {
    ctx.until("nothing to be left to do", || async {
        nothing_is_left(ctx, model)?;
        ctx.quiet(crate::rest(ctx)).await?;
        nothing_is_left(ctx, model)?;
        holds_tell_the_truth(ctx, model).map(|()| true)
    })
    .await
}

fn nothing_is_left(ctx: &TestContext, model: &Model) -> Result<()> {
    let [subscriptions, plans, csvs] =
        [SUBSCRIPTION, PLAN, CSV].map(|kind| ctx.env.informer.objects(kind, &ctx.ns));
    let installed: Versions = csvs
        .iter()
        .filter_map(|csv| model.identify(csv.name()))
        .collect();
    let tracked: Versions = subscriptions
        .iter()
        .filter_map(|s| model.identify(s.text("/status/installedCSV")))
        .collect();
    ensure!(
        installed == tracked && installed.len() == csvs.len(),
        "a package has a stray CSV"
    );
    ensure!(
        subscriptions.len() == tracked.len(),
        "a Subscription is a duplicate or has installed nothing"
    );
    ensure!(
        model.is_whole(&installed),
        "a requirement is unmet among {installed:?}"
    );
    if let Some((index, minor)) = model.overdue(&installed) {
        bail!("operator {index} is stuck short of the allowed minor {minor}");
    }
    for plan in &plans {
        let finished = ["Complete", "Failed"].contains(&plan.text("/status/phase"));
        ensure!(
            finished || !plan.name().starts_with("plangate-"),
            "the split {} is unfinished",
            plan.name()
        );
        let wanted = |csv: &&String| {
            subscriptions
                .iter()
                .any(|s| s.text("/status/currentCSV") == *csv)
        };
        let mut offered: Versions = planned_csvs(plan)
            .iter()
            .filter(wanted)
            .filter_map(|csv| model.identify(csv))
            .collect();
        offered.retain(|index, minor| installed.get(index) != Some(minor));
        if let Some(part) = model.installable_part(&installed, &offered) {
            bail!(
                "{part:?} is allowed, whole and still on offer in {}",
                plan.name()
            );
        }
    }
    Ok(())
}

/// A policy binds every plan that OLM made after the policy arrived. Resource versions give that
/// order.
fn nothing_refused_was_released(
    ctx: &TestContext,
    model: &Model,
    arrivals: &BTreeMap<usize, u64>,
) -> Result<()> {
    let (created, changes, csvs) = (
        ctx.ever_created(PLAN),
        ctx.changes(PLAN),
        ctx.ever_created(CSV),
    );
    let approved: Vec<_> = changes
        .iter()
        .map(|change| &change.object)
        .filter(|plan| plan["spec"]["approved"] == true)
        .collect();
    for plan in &approved {
        let origin = plan
            .annotation("plangate/split-from")
            .unwrap_or(plan.name());
        let made = created
            .iter()
            .find(|plan| plan.name() == origin)
            .context("a plan from nowhere")?
            .resource_version();
        for csv in planned_csvs(plan)
            .into_iter()
            .filter(|csv| !csv.ends_with(FAILING))
        {
            let (index, minor) = model
                .identify(&csv)
                .with_context(|| format!("the withdrawn {csv} was approved"))?;
            // A plan leaves a CSV that is there as it is. The plan that did install it is judged
            // too.
            let was_there = csvs
                .iter()
                .any(|it| it.name() == csv && it.resource_version() < plan.resource_version());
            let bound = arrivals.get(&index).is_some_and(|arrival| *arrival < made) && !was_there;
            ensure!(
                !bound || model.allows(index, minor),
                "the refused {csv} was approved in {}",
                plan.name()
            );
        }
    }
    for csv in csvs {
        let name = csv.name().to_owned();
        ensure!(
            approved
                .iter()
                .any(|plan| planned_csvs(plan).contains(&name)),
            "{name} came from no approved plan"
        );
    }
    Ok(())
}
