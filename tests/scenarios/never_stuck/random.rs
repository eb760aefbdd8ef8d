//! Seeded namespaces of three to eight operators, with random arrivals, catalog updates and crashes.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use plangate_tests::objects::planned_csvs;
use plangate_tests::*;

use crate::model::{Model, UPDATES, Versions};

/// `PLANGATE_SEEDS=20..40` plays others.
pub fn all() -> Vec<Scenario> {
    let seeds = std::env::var("PLANGATE_SEEDS").unwrap_or("0..10".to_owned());
    let bounds = seeds.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    let scenario = |seed: u64| {
        Scenario::new(format!("a_random_namespace_ends_with_nothing_stuck::seed_{seed:03}"), move |w| play(w, seed))
    };
    bounds.expect("PLANGATE_SEEDS is a range such as 20..40").map(scenario).collect()
}

#[derive(Clone, Copy)]
enum Step {
    Arrive(usize),
    UpdateCatalog,
    Crash,
}

async fn play(w: World, seed: u64) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let model = Model::random(&mut rng, &w);
    let mut steps: Vec<_> = (0..model.0.len()).map(Step::Arrive).collect();
    steps.extend([Step::UpdateCatalog; UPDATES].into_iter().chain([Step::Crash; 2]));
    rng.shuffle(&mut steps);
    steps.push(Step::Crash);

    w.prepare(model.bundles(0)).await?;
    let mut controller = w.start_controller(&[]).await?;
    // Real OLM takes seconds for what the stand-in does at once.
    let longest_gap = if w.has_real_olm() { 10_000 } else { 1_000 };
    let (mut update, mut arrivals) = (0, BTreeMap::new());
    for step in steps {
        tokio::time::sleep(Duration::from_millis(longest_gap).mul_f64(rng.f64().powi(2))).await;
        match step {
            Step::Arrive(index) => {
                if let Some(policy) = model.policy(&w, index) {
                    arrivals.insert(index, w.apply(&policy).await?.resource_version());
                }
            }
            Step::UpdateCatalog => {
                update += 1;
                w.publish(model.bundles(update)).await?;
            }
            Step::Crash => {
                controller.kill();
                controller = w.spawn_controller(w.new_proxy().await?, &[]).await?;
            }
        }
    }
    let outcome = comes_to_rest(&w, &model).await;
    nothing_refused_was_released(&w, &model, &arrivals)
        .and(outcome)
        .map_err(|error| error.context(format!("with the catalog\n{model}")))
}

async fn comes_to_rest(w: &World, model: &Model) -> Result<()> {
    w.until("nothing to be left to do", || async {
        nothing_is_left(w, model)?;
        w.quiet(crate::rest(w)).await?;
        nothing_is_left(w, model).map(|()| true)
    })
    .await
}

fn nothing_is_left(w: &World, model: &Model) -> Result<()> {
    let [subscriptions, plans, csvs] = [SUBSCRIPTION, PLAN, CSV].map(|kind| w.site.mirror.objects(kind, &w.ns));
    let installed: Versions = csvs.iter().filter_map(|csv| model.identify(csv.name())).collect();
    let tracked: Versions =
        subscriptions.iter().filter_map(|s| model.identify(s.text("/status/installedCSV"))).collect();
    ensure!(installed == tracked && installed.len() == csvs.len(), "a package has a stray CSV");
    ensure!(subscriptions.len() == tracked.len(), "a Subscription is a duplicate or has installed nothing");
    ensure!(model.is_whole(&installed), "a requirement is unmet among {installed:?}");
    if let Some((index, minor)) = model.overdue(&installed) {
        bail!("operator {index} is stuck short of the allowed minor {minor}");
    }
    for plan in &plans {
        let finished = plan["status"]["phase"] == "Complete";
        ensure!(finished || !plan.name().starts_with("plangate-"), "the split {} is unfinished", plan.name());
        let wanted = |csv: &&String| subscriptions.iter().any(|s| s.text("/status/currentCSV") == *csv);
        let mut offered: Versions =
            planned_csvs(plan).iter().filter(wanted).filter_map(|csv| model.identify(csv)).collect();
        offered.retain(|index, minor| installed.get(index) != Some(minor));
        if let Some(part) = model.installable_part(&installed, &offered) {
            bail!("{part:?} is allowed, whole and still on offer in {}", plan.name());
        }
    }
    Ok(())
}

/// A policy binds every plan that OLM made after the policy arrived. Resource versions give that order.
fn nothing_refused_was_released(w: &World, model: &Model, arrivals: &BTreeMap<usize, u64>) -> Result<()> {
    let (created, changes) = (w.ever_created(PLAN), w.changes(PLAN));
    let approved: Vec<_> =
        changes.iter().map(|change| &change.object).filter(|plan| plan["spec"]["approved"] == true).collect();
    for plan in &approved {
        let origin = plan.annotation("plangate/split-from").unwrap_or(plan.name());
        let made = created.iter().find(|plan| plan.name() == origin).context("a plan from nowhere")?.resource_version();
        for csv in planned_csvs(plan) {
            let (index, minor) = model.identify(&csv).context("an unknown CSV")?;
            let bound = arrivals.get(&index).is_some_and(|arrival| *arrival < made);
            ensure!(!bound || model.allows(index, minor), "the refused {csv} was approved in {}", plan.name());
        }
    }
    for csv in w.ever_created(CSV) {
        let name = csv.name().to_owned();
        ensure!(approved.iter().any(|plan| planned_csvs(plan).contains(&name)), "{name} came from no approved plan");
    }
    Ok(())
}
