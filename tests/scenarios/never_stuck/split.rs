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
            move |ctx| resumes(ctx, write),
        ));
    }
    for (name, write) in WRITES.into_iter().skip(1) {
        let name = format!("a_split_interrupted_before_its_{name}_is_removed_once_it_is_refused");
        all.push(Scenario::new(name, move |ctx| is_abandoned(ctx, write)));
    }
    all.extend(scenarios![a_split_survives_the_loss_of_every_reply]);
    all
}

/// acorn is held at 1.0.0, and `birch` is in the catalog.
async fn beside_a_held_upgrade(
    ctx: &TestContext,
    birch: impl FnOnce(Bundle) -> Bundle,
) -> Result<[Package; 2]> {
    let packages = ctx.packages(["acorn", "birch"]);
    ctx.prepare([
        packages[0].bundle("1.0.0"),
        packages[0].bundle("1.1.0"),
        birch(packages[1].bundle("1.0.0")),
    ])
    .await?;
    ctx.hold_an_upgrade(&packages[0]).await?;
    Ok(packages)
}

async fn recorded_an_install_and_its_upgrades_pass_a_held_upgrade(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = beside_a_held_upgrade(&ctx, |birch| birch).await?;
    ctx.install(&splitting(ctx.policy(&birch)), &birch, "1.0.0")
        .await?;
    let part = ctx
        .until_any(PLAN, "the split plan", |plan| {
            plan.name().starts_with("plangate-")
        })
        .await?;
    let source = ctx
        .get(
            PLAN,
            &ctx.ns,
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
    ctx.event(part.name(), "Split").await?;

    ctx.publish(birch.bundles(&["1.1.0", "1.2.0"])).await?;
    ctx.installed(&birch, "1.2.0").await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    assert_eq!(splits(&ctx).len(), 3);
    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    ctx.installed(&acorn, "1.1.0").await
}

async fn recorded_a_dependency_goes_along_but_what_needs_the_held_upgrade_waits(
    ctx: TestContext,
) -> Result<()> {
    let [cedar] = ctx.packages(["cedar"]);
    ctx.publish([cedar.bundle("1.0.0")]).await?;
    let [acorn, birch] =
        beside_a_held_upgrade(&ctx, |birch| birch.requires(&cedar, ">=1.0.0")).await?;
    ctx.install(&splitting(ctx.policy(&birch)), &birch, "1.0.0")
        .await?;
    ctx.installed(&cedar, "1.0.0").await?;

    ctx.publish([birch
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
    ctx.until_policy(&birch.name, "a hold that names the requirement", explained)
        .await?;
    ctx.never_released(&[&acorn.csv("1.1.0"), &birch.csv("1.1.0")])
        .await?;
    assert_eq!(splits(&ctx).len(), 1);
    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    ctx.installed(&acorn, "1.1.0").await?;
    ctx.installed(&birch, "1.1.0").await
}

/// Six splits make OLM prune both the dependency's waiting plan and the one that generated its
/// Subscription.
async fn recorded_splits_beside_a_held_dependency_do_not_wedge_the_namespace(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch, cedar] = ctx.packages(["acorn", "birch", "cedar"]);
    let cedars = cedar.bundles(&["1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0", "1.5.0"]);
    ctx.prepare(
        [
            acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
            birch.bundle("1.0.0"),
        ]
        .into_iter()
        .chain(cedars),
    )
    .await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    ctx.installed(&birch, "1.0.0").await?;
    ctx.publish([birch.bundle("1.1.0")]).await?;
    ctx.pending_plan(&[&birch.csv("1.1.0")]).await?;
    let from_the_start = json!({"subscription": {"startingCSV": cedar.csv("1.0.0")}});
    ctx.install(
        &splitting(ctx.policy(&cedar)).spec(from_the_start),
        &cedar,
        "1.5.0",
    )
    .await?;
    ctx.never_released(&[&birch.csv("1.1.0")]).await?;
    ctx.edit_policy(&acorn, json!({"dependencies": "Follow"}))
        .await?;
    ctx.installed(&birch, "1.1.0").await
}

async fn under_wait_the_hold_says_that_a_split_would_end_it(ctx: TestContext) -> Result<()> {
    let [_, birch] = beside_a_held_upgrade(&ctx, |birch| birch).await?;
    ctx.apply(&ctx.policy(&birch)).await?;
    let hold = ctx
        .held(&birch.name, &birch.csv("1.0.0"), "SharedPlan")
        .await?;
    ensure!(hold.text("/remedy").contains("sharedPlans"), "{hold}");
    ctx.never_released(&[&birch.csv("1.0.0")]).await?;
    assert_eq!(splits(&ctx).len(), 0);
    ctx.edit_policy(&birch, json!({"sharedPlans": "Split"}))
        .await?;
    ctx.installed(&birch, "1.0.0").await
}

async fn a_split_that_fails_is_reported_and_not_made_again(ctx: TestContext) -> Result<()> {
    let [_, birch] = beside_a_held_upgrade(&ctx, |birch| birch.defect(Defect::InvalidCsv)).await?;
    ctx.apply(&splitting(ctx.policy(&birch))).await?;
    let failed = ctx
        .until_any(PLAN, "a failed plan", |plan| {
            plan["status"]["phase"] == "Failed"
        })
        .await?;
    let reported = |policy: &Value| {
        let message = policy.text("/status/holds/0/message");
        message.contains(failed.name()) && message.contains("failed")
    };
    ctx.until_policy(&birch.name, "the failure", reported)
        .await?;
    // Not even from the next plan that OLM makes.
    ctx.delete(
        PLAN,
        &ctx.ns,
        failed
            .annotation("plangate/split-from")
            .context("its source is not named")?,
    )
    .await?;
    ctx.quiet(crate::rest(&ctx)).await?;
    ctx.until_policy(&birch.name, "the failure still", reported)
        .await?;
    assert_eq!(splits(&ctx).len(), 1);
    ctx.delete(PLAN, &ctx.ns, failed.name()).await?;
    ctx.until("a second try", || async { Ok(splits(&ctx).len() == 2) })
        .await
}

/// Kills the controller just as it is about to make this write.
async fn crash_before(ctx: &TestContext, write: Write) -> Result<[Package; 2]> {
    let controller = ctx.start_controller(&[]).await?;
    let packages = beside_a_held_upgrade(ctx, |birch| birch).await?;
    let stalled = controller.proxy().inject(Fault::Hang, write);
    ctx.apply(&splitting(ctx.policy(&packages[1]))).await?;
    stalled.hit().await?;
    controller.kill();
    Ok(packages)
}

async fn ends_with_one_whole_split(ctx: &TestContext, [acorn, birch]: &[Package; 2]) -> Result<()> {
    ctx.installed(birch, "1.0.0").await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    ctx.until("one complete split plan", || async {
        let mut parts = ctx.list(PLAN, &ctx.ns).await?;
        parts.retain(|plan| plan.name().starts_with("plangate-"));
        Ok(parts.len() == 1 && parts[0]["status"]["phase"] == "Complete")
    })
    .await
}

async fn resumes(ctx: TestContext, write: Write) -> Result<()> {
    let packages = crash_before(&ctx, write).await?;
    ctx.start_controller(&[]).await?;
    ends_with_one_whole_split(&ctx, &packages).await
}

async fn is_abandoned(ctx: TestContext, write: Write) -> Result<()> {
    let [_, birch] = crash_before(&ctx, write).await?;
    let half_made = ctx
        .until_any(PLAN, "the half-made plan", |plan| {
            plan.name().starts_with("plangate-")
        })
        .await?;
    ctx.edit_policy(&birch, json!({"sharedPlans": "Wait"}))
        .await?;
    ctx.start_controller(&[]).await?;
    ctx.until("it to go", || async {
        Ok(ctx.find(PLAN, &ctx.ns, half_made.name()).await?.is_none())
    })
    .await?;
    ctx.never_released(&[&birch.csv("1.0.0")]).await
}

async fn a_split_survives_the_loss_of_every_reply(ctx: TestContext) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let packages = beside_a_held_upgrade(&ctx, |birch| birch).await?;
    let losses =
        WRITES.map(|(_, write)| controller.proxy().inject_times(1, Fault::DropReply, write));
    ctx.apply(&splitting(ctx.policy(&packages[1]))).await?;
    ends_with_one_whole_split(&ctx, &packages).await?;
    assert_eq!(losses.map(|loss| loss.hits()), [1; 3]);
    Ok(())
}
