//! `spec.recover`: what it does, what it never does, and that a crash at any step is survived.

use std::time::Duration;

use plangate_tests::*;

use crate::{deleted, fail_an_upgrade, holds_ever, recovering};

pub fn all() -> Vec<Scenario> {
    scenarios![
        it_leaves_a_version_that_succeeded_alone,
        a_new_cluster_never_installs_the_refused_version,
        nothing_is_deleted_for_a_version_that_could_not_be_installed,
        a_reinstall_goes_past_a_stated_start_and_upgrade_approval_none,
        it_works_from_the_annotation,
        an_old_status_that_olm_writes_back_is_mended_again,
    ]
}

pub fn with_crashes() -> Vec<Scenario> {
    let mut all = Vec::new();
    for defect in [Defect::NeverReady, Defect::BrokenStep, Defect::InvalidCsv] {
        for (way, to) in [("back", "1.0.0"), ("on", "1.2.0")] {
            let name = format!("a_kill_after_every_write_is_survived::{defect:?}::{way}");
            all.push(Scenario::new(name, move |ctx| {
                killed_after_every_write(ctx, defect, to)
            }));
        }
    }
    all
}

fn is_a_step(to: &Target) -> bool {
    to.is_write()
        && ["subscriptions", "installplans", "clusterserviceversions"]
            .iter()
            .any(|it| to.resource.starts_with(it))
}

async fn killed_after_every_write(ctx: TestContext, defect: Defect, to: &str) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let first = ctx.start_controller(&[]).await?;
    fail_an_upgrade(&ctx, &acorn, defect, json!({"versionRange": "1.x"})).await?;
    first.kill();
    ctx.await_crd(&acorn.crd()).await?;
    let version = format!("{}.example.com/v1", acorn.name);
    let widget = Kind::new(&version, "Widget");
    ctx.create(
        &widget
            .object(&ctx.ns, "data")
            .with(json!({"metadata": {"annotations": {"rows": "precious"}}})),
    )
    .await?;
    let data = async || {
        ctx.request(
            "GET",
            &widget.path(&ctx.ns, "data"),
            "application/json",
            Vec::new(),
        )
        .await
    };
    let (data_before, crd_before) = (data().await?, ctx.get(CRD, "", &acorn.crd()).await?);
    if to == "1.2.0" {
        ctx.publish([acorn.bundle(to).with_api()]).await?;
    }
    ctx.edit_policy(&acorn, recovering(&acorn, "1.1.0", to))
        .await?;

    let is_done = async || {
        let (subscription, csvs) = (
            ctx.get(SUBSCRIPTION, &ctx.ns, &acorn.name).await?,
            ctx.list(CSV, &ctx.ns).await?,
        );
        let runs = matches!(&csvs[..], [csv] if csv.name() == acorn.csv(to) && csv["status"]["phase"] == "Succeeded");
        let is_tracked = subscription["status"]["installedCSV"] == acorn.csv(to);
        let no_failed_plan = ctx
            .list(PLAN, &ctx.ns)
            .await?
            .iter()
            .all(|plan| plan["status"]["phase"] != "Failed");
        anyhow::Ok(
            runs && is_tracked
                && no_failed_plan
                && subscription.annotation("plangate/recovering").is_none(),
        )
    };
    let mut kills = 0;
    while !is_done().await? {
        // Each replica gets one write through, and does not even learn of that.
        let proxy = ctx.new_proxy().await?;
        let _rules = [
            proxy.inject_times(1, Fault::DropReply, is_a_step),
            proxy.inject(Fault::Hang, is_a_step),
        ];
        let replica = ctx.spawn_controller(proxy.clone(), &[]).await?;
        let has_written = || {
            proxy
                .writes()
                .iter()
                .any(|seen| is_a_step(&seen.target) && seen.code.is_some())
        };
        eventually("a write", || async {
            Ok(has_written() || is_done().await?)
        })
        .await?;
        replica.kill();
        ensure!(
            proxy
                .writes()
                .iter()
                .all(|seen| seen.target.resource != "customresourcedefinitions")
        );
        kills += 1;
        ensure!(kills < 20, "it does not come to an end");
    }
    ensure!(kills >= 4, "only {kills} writes were made");
    assert_eq!(data().await?, data_before);
    let crd = ctx.get(CRD, "", &acorn.crd()).await?;
    assert_eq!(
        (crd.uid(), &crd["spec"]),
        (crd_before.uid(), &crd_before["spec"])
    );
    assert_eq!(deleted(&ctx, SUBSCRIPTION), [""; 0]);
    assert_eq!(
        deleted(&ctx, CSV).contains(&acorn.csv("1.0.0")),
        to != "1.0.0"
    );
    Ok(())
}

async fn it_leaves_a_version_that_succeeded_alone(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"versionRange": "1.x"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.installed(&acorn, "1.1.0").await?;
    ctx.edit_policy(&acorn, recovering(&acorn, "1.1.0", "1.0.0"))
        .await?;
    ctx.until_condition(
        &acorn.name,
        "ClusterServiceVersionCompliant",
        "False",
        "UnapprovedVersion",
    )
    .await?;

    // Neither does it when that fails later, or is deleted.
    ctx.olm().pause(&ctx.ns).await;
    let long_ago = json!({"phase": "Failed", "reason": "ComponentUnhealthy", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    ctx.patch_status(CSV, &ctx.ns, &acorn.csv("1.1.0"), long_ago)
        .await?;
    ctx.until_condition(&acorn.name, "Available", "False", "NotReady")
        .await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    assert_eq!(deleted(&ctx, CSV), [acorn.csv("1.0.0")]);
    ctx.delete(CSV, &ctx.ns, &acorn.csv("1.1.0")).await?;
    ctx.olm().resume(&ctx.ns).await;
    ctx.hold(&acorn.name, "OlmBlocked", "was deleted").await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    assert_eq!(ctx.ever_created(CSV).len(), 2);
    Ok(())
}

async fn a_new_cluster_never_installs_the_refused_version(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    let starting = json!({"subscription": {"startingCSV": acorn.csv("1.1.0")}});
    ctx.install(
        &ctx.policy(&acorn)
            .spec(starting)
            .spec(recovering(&acorn, "1.1.0", "1.0.0")),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn nothing_is_deleted_for_a_version_that_could_not_be_installed(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    fail_an_upgrade(
        &ctx,
        &acorn,
        Defect::BrokenStep,
        json!({"versionRange": "1.x"}),
    )
    .await?;
    ctx.publish([acorn.bundle("2.0.0")]).await?;
    for refused_or_unlisted in ["2.0.0", "1.2.0"] {
        ctx.edit_policy(&acorn, recovering(&acorn, "1.1.0", refused_or_unlisted))
            .await?;
        ctx.hold(
            &acorn.name,
            "UpgradeFailed",
            &format!("to: {}", acorn.csv("1.0.0")),
        )
        .await?;
        ctx.quiet(Duration::from_secs(1)).await?;
    }
    assert_eq!(deleted(&ctx, CSV), [""; 0]);
    Ok(())
}

async fn a_reinstall_goes_past_a_stated_start_and_upgrade_approval_none(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let spec = json!({"subscription": {"startingCSV": acorn.csv("1.0.0")}, "versionRange": "1.x"});
    fail_an_upgrade(&ctx, &acorn, Defect::BrokenStep, spec).await?;
    ctx.publish([acorn.bundle("1.2.0").with_api()]).await?;
    ctx.edit_policy(
        &acorn,
        recovering(&acorn, "1.1.0", "1.2.0").with(json!({"upgradeApproval": "None"})),
    )
    .await?;
    ctx.installed(&acorn, "1.2.0").await?;
    ctx.until_condition(&acorn.name, "Compliant", "True", "Compliant")
        .await
        .map(drop)
}

async fn it_works_from_the_annotation(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let hold = fail_an_upgrade(&ctx, &acorn, Defect::BrokenStep, json!({})).await?;
    let [line, _] = says(&hold, "add {} to the spec of {}")?;
    ctx.patch(
        POLICY,
        &ctx.ns,
        &acorn.name,
        json!({"metadata": {"annotations": {"plangate/spec": line}}}),
    )
    .await?;
    ctx.installed(&acorn, "1.0.0").await
}

async fn an_old_status_that_olm_writes_back_is_mended_again(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let hold = fail_an_upgrade(&ctx, &acorn, Defect::NeverReady, json!({})).await?;
    let failed = ctx.get(SUBSCRIPTION, &ctx.ns, &acorn.name).await?;
    ctx.recover_as_told(&hold).await?;
    ctx.installed(&acorn, "1.0.0").await?;
    ctx.until_subscription(&acorn, "unmarked", |s| {
        s.annotation("plangate/recovering").is_none()
    })
    .await?;
    ctx.patch_status(SUBSCRIPTION, &ctx.ns, &acorn.name, failed["status"].clone())
        .await?;
    ctx.installed(&acorn, "1.0.0").await?;
    assert_eq!(deleted(&ctx, CSV), [acorn.csv("1.1.0")]);
    ensure!(
        holds_ever(&ctx)
            .iter()
            .all(|hold| !hold.text("/remedy").starts_with("delete")),
        "the last good CSV was given up"
    );
    Ok(())
}
