//! `sharedPlans: Split`.

use plangate_tests::objects::planned_csvs;
use plangate_tests::*;

use crate::{splits, splitting};

pub fn all() -> Vec<Scenario> {
    scenarios![
        recorded_an_install_and_its_upgrades_pass_a_held_upgrade,
        recorded_a_dependency_goes_along_but_what_needs_the_held_upgrade_waits,
        recorded_splits_beside_a_held_dependency_do_not_wedge_the_namespace,
        under_wait_the_hold_says_that_a_split_would_end_it,
        a_split_that_fails_is_reported_and_not_made_again,
    ]
}

/// Whether a request is one of the three writes of a split.
type Write = fn(&Target) -> bool;

const WRITES: [(&str, Write); 3] = [
    ("creation", |to| to.is("create", "installplans")),
    ("status", |to| to.is("patch", "installplans/status")),
    ("approval", |to| {
        to.is("patch", "installplans") && to.name.starts_with("plangate-")
    }),
];

pub fn with_crashes() -> Vec<Scenario> {
    let mut all = Vec::new();
    for (name, write) in WRITES {
        all.push(Scenario::new(
            format!("a_crash_before_the_{name}_of_a_split_leaves_one_whole_plan"),
            move |w| resumes(w, write),
        ));
    }
    for (name, write) in WRITES.into_iter().skip(1) {
        let name = format!("a_split_interrupted_before_its_{name}_is_removed_once_it_is_refused");
        all.push(Scenario::new(name, move |w| is_abandoned(w, write)));
    }
    all.extend(scenarios![a_split_survives_the_loss_of_every_reply]);
    all
}

/// acorn is held at 1.0.0, and `birch` is in the catalog.
async fn beside_a_held_upgrade(
    w: &World,
    birch: impl FnOnce(Bundle) -> Bundle,
) -> Result<[Package; 2]> {
    let packages = w.packages(["acorn", "birch"]);
    w.prepare([
        packages[0].bundle("1.0.0"),
        packages[0].bundle("1.1.0"),
        birch(packages[1].bundle("1.0.0")),
    ])
    .await?;
    w.hold_an_upgrade(&packages[0]).await?;
    Ok(packages)
}

async fn recorded_an_install_and_its_upgrades_pass_a_held_upgrade(w: World) -> Result<()> {
    let [acorn, birch] = beside_a_held_upgrade(&w, |birch| birch).await?;
    w.install(&splitting(w.policy(&birch)), &birch, "1.0.0")
        .await?;
    let part = w
        .until_any(PLAN, "the split plan", |plan| {
            plan.name().starts_with("plangate-")
        })
        .await?;
    let source = w
        .get(
            PLAN,
            &w.ns,
            part.annotation("plangate/split-from")
                .context("its source is not named")?,
        )
        .await?;
    assert_eq!(planned_csvs(&part), [birch.csv("1.0.0")]);
    assert_eq!(
        planned_csvs(&source),
        [acorn.csv("1.1.0"), birch.csv("1.0.0")]
    );
    ensure!(
        part.annotation("plangate/approval")
            .is_some_and(|record| record.contains(&birch.csv("1.0.0")))
    );
    w.event(part.name(), "Split").await?;

    w.publish(birch.bundles(&["1.1.0", "1.2.0"])).await?;
    w.installed(&birch, "1.2.0").await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await?;
    assert_eq!(splits(&w).len(), 3);
    w.move_pin(&acorn, &["1.1.0"]).await?;
    w.installed(&acorn, "1.1.0").await
}

async fn recorded_a_dependency_goes_along_but_what_needs_the_held_upgrade_waits(
    w: World,
) -> Result<()> {
    let [cedar] = w.packages(["cedar"]);
    w.publish([cedar.bundle("1.0.0")]).await?;
    let [acorn, birch] =
        beside_a_held_upgrade(&w, |birch| birch.requires(&cedar, ">=1.0.0")).await?;
    w.install(&splitting(w.policy(&birch)), &birch, "1.0.0")
        .await?;
    w.installed(&cedar, "1.0.0").await?;

    w.publish([birch
        .bundle("1.1.0")
        .requires(&cedar, ">=1.0.0")
        .requires(&acorn, ">=1.1.0")])
        .await?;
    let explained = |policy: &Value| {
        let hold = &policy["status"]["holds"][0];
        hold["reason"] == "SharedPlan"
            && hold
                .text("/message")
                .contains(&format!("{} >=1.1.0", acorn.name))
    };
    w.until_policy(&birch.name, "a hold that names the requirement", explained)
        .await?;
    w.never_released(&[&acorn.csv("1.1.0"), &birch.csv("1.1.0")])
        .await?;
    assert_eq!(splits(&w).len(), 1);
    w.move_pin(&acorn, &["1.1.0"]).await?;
    w.installed(&acorn, "1.1.0").await?;
    w.installed(&birch, "1.1.0").await
}

/// Six splits make OLM prune both the dependency's waiting plan and the one that generated its
/// Subscription.
async fn recorded_splits_beside_a_held_dependency_do_not_wedge_the_namespace(
    w: World,
) -> Result<()> {
    let [acorn, birch, cedar] = w.packages(["acorn", "birch", "cedar"]);
    let cedars = cedar.bundles(&["1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0", "1.5.0"]);
    w.prepare(
        [
            acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
            birch.bundle("1.0.0"),
        ]
        .into_iter()
        .chain(cedars),
    )
    .await?;
    w.install(&w.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    w.installed(&birch, "1.0.0").await?;
    w.publish([birch.bundle("1.1.0")]).await?;
    w.pending_plan(&[&birch.csv("1.1.0")]).await?;
    let from_the_start = json!({"subscription": {"startingCSV": cedar.csv("1.0.0")}});
    w.install(
        &splitting(w.policy(&cedar)).spec(from_the_start),
        &cedar,
        "1.5.0",
    )
    .await?;
    w.never_released(&[&birch.csv("1.1.0")]).await?;
    w.edit_policy(&acorn, json!({"dependencies": "Follow"}))
        .await?;
    w.installed(&birch, "1.1.0").await
}

async fn under_wait_the_hold_says_that_a_split_would_end_it(w: World) -> Result<()> {
    let [_, birch] = beside_a_held_upgrade(&w, |birch| birch).await?;
    w.apply(&w.policy(&birch)).await?;
    let hold = w
        .held(&birch.name, &birch.csv("1.0.0"), "SharedPlan")
        .await?;
    ensure!(hold.text("/remedy").contains("sharedPlans"), "{hold}");
    w.never_released(&[&birch.csv("1.0.0")]).await?;
    assert_eq!(splits(&w).len(), 0);
    w.edit_policy(&birch, json!({"sharedPlans": "Split"}))
        .await?;
    w.installed(&birch, "1.0.0").await
}

async fn a_split_that_fails_is_reported_and_not_made_again(w: World) -> Result<()> {
    let [_, birch] = beside_a_held_upgrade(&w, |birch| birch.defect(Defect::InvalidCsv)).await?;
    w.apply(&splitting(w.policy(&birch))).await?;
    let failed = w
        .until_any(PLAN, "a failed plan", |plan| {
            plan["status"]["phase"] == "Failed"
        })
        .await?;
    let reported = |policy: &Value| {
        let message = policy.text("/status/holds/0/message");
        message.contains(failed.name()) && message.contains("failed")
    };
    w.until_policy(&birch.name, "the failure", reported).await?;
    // Not even from the next plan that OLM makes.
    w.delete(
        PLAN,
        &w.ns,
        failed
            .annotation("plangate/split-from")
            .context("its source is not named")?,
    )
    .await?;
    w.quiet(crate::rest(&w)).await?;
    w.until_policy(&birch.name, "the failure still", reported)
        .await?;
    assert_eq!(splits(&w).len(), 1);
    w.delete(PLAN, &w.ns, failed.name()).await?;
    w.until("a second try", || async { Ok(splits(&w).len() == 2) })
        .await
}

/// Kills the controller just as it is about to make this write.
async fn crash_before(w: &World, write: Write) -> Result<[Package; 2]> {
    let controller = w.start_controller(&[]).await?;
    let packages = beside_a_held_upgrade(w, |birch| birch).await?;
    let stalled = controller.proxy().inject(Fault::Hang, write);
    w.apply(&splitting(w.policy(&packages[1]))).await?;
    stalled.hit().await?;
    controller.kill();
    Ok(packages)
}

async fn ends_with_one_whole_split(w: &World, [acorn, birch]: &[Package; 2]) -> Result<()> {
    w.installed(birch, "1.0.0").await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await?;
    w.until("one complete split plan", || async {
        let mut parts = w.list(PLAN, &w.ns).await?;
        parts.retain(|plan| plan.name().starts_with("plangate-"));
        Ok(parts.len() == 1 && parts[0]["status"]["phase"] == "Complete")
    })
    .await
}

async fn resumes(w: World, write: Write) -> Result<()> {
    let packages = crash_before(&w, write).await?;
    w.start_controller(&[]).await?;
    ends_with_one_whole_split(&w, &packages).await
}

async fn is_abandoned(w: World, write: Write) -> Result<()> {
    let [_, birch] = crash_before(&w, write).await?;
    let half_made = w
        .until_any(PLAN, "the half-made plan", |plan| {
            plan.name().starts_with("plangate-")
        })
        .await?;
    w.edit_policy(&birch, json!({"sharedPlans": "Wait"}))
        .await?;
    w.start_controller(&[]).await?;
    w.until("it to go", || async {
        Ok(w.find(PLAN, &w.ns, half_made.name()).await?.is_none())
    })
    .await?;
    w.never_released(&[&birch.csv("1.0.0")]).await
}

async fn a_split_survives_the_loss_of_every_reply(w: World) -> Result<()> {
    let controller = w.start_controller(&[]).await?;
    let packages = beside_a_held_upgrade(&w, |birch| birch).await?;
    let losses =
        WRITES.map(|(_, write)| controller.proxy().inject_times(1, Fault::DropReply, write));
    w.apply(&splitting(w.policy(&packages[1]))).await?;
    ends_with_one_whole_split(&w, &packages).await?;
    assert_eq!(losses.map(|loss| loss.hits()), [1; 3]);
    Ok(())
}
