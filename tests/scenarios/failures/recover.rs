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
            all.push(Scenario::new(name, move |w| {
                killed_after_every_write(w, defect, to)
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

async fn killed_after_every_write(w: World, defect: Defect, to: &str) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let first = w.start_controller(&[]).await?;
    fail_an_upgrade(&w, &acorn, defect, json!({"versionRange": "1.x"})).await?;
    first.kill();
    w.await_crd(&acorn.crd()).await?;
    let version = format!("{}.example.com/v1", acorn.name);
    let widget = Kind::new(&version, "Widget");
    w.create(
        &widget
            .object(&w.ns, "data")
            .with(json!({"metadata": {"annotations": {"rows": "precious"}}})),
    )
    .await?;
    let data = async || {
        w.request(
            "GET",
            &widget.path(&w.ns, "data"),
            "application/json",
            Vec::new(),
        )
        .await
    };
    let (data_before, crd_before) = (data().await?, w.get(CRD, "", &acorn.crd()).await?);
    if to == "1.2.0" {
        w.publish([acorn.bundle(to).with_api()]).await?;
    }
    w.edit_policy(&acorn, recovering(&acorn, "1.1.0", to))
        .await?;

    let is_done = async || {
        let (subscription, csvs) = (
            w.get(SUBSCRIPTION, &w.ns, &acorn.name).await?,
            w.list(CSV, &w.ns).await?,
        );
        let runs = matches!(&csvs[..], [csv] if csv.name() == acorn.csv(to) && csv["status"]["phase"] == "Succeeded");
        let is_tracked = subscription["status"]["installedCSV"] == acorn.csv(to);
        let no_failed_plan = w
            .list(PLAN, &w.ns)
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
        let proxy = w.new_proxy().await?;
        let _rules = [
            proxy.inject_times(1, Fault::DropReply, is_a_step),
            proxy.inject(Fault::Hang, is_a_step),
        ];
        let replica = w.spawn_controller(proxy.clone(), &[]).await?;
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
    let crd = w.get(CRD, "", &acorn.crd()).await?;
    assert_eq!(
        (crd.uid(), &crd["spec"]),
        (crd_before.uid(), &crd_before["spec"])
    );
    assert_eq!(deleted(&w, SUBSCRIPTION), [""; 0]);
    assert_eq!(
        deleted(&w, CSV).contains(&acorn.csv("1.0.0")),
        to != "1.0.0"
    );
    Ok(())
}

async fn it_leaves_a_version_that_succeeded_alone(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install(
        &w.policy(&acorn).spec(json!({"versionRange": "1.x"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    w.installed(&acorn, "1.1.0").await?;
    w.edit_policy(&acorn, recovering(&acorn, "1.1.0", "1.0.0"))
        .await?;
    w.until_condition(
        &acorn.name,
        "ClusterServiceVersionCompliant",
        "False",
        "UnapprovedVersion",
    )
    .await?;

    // Neither does it when that fails later, or is deleted.
    w.olm().pause(&w.ns).await;
    let long_ago = json!({"phase": "Failed", "reason": "ComponentUnhealthy", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    w.patch_status(CSV, &w.ns, &acorn.csv("1.1.0"), long_ago)
        .await?;
    w.until_condition(&acorn.name, "Available", "False", "NotReady")
        .await?;
    w.quiet(Duration::from_secs(2)).await?;
    assert_eq!(deleted(&w, CSV), [acorn.csv("1.0.0")]);
    w.delete(CSV, &w.ns, &acorn.csv("1.1.0")).await?;
    w.olm().resume(&w.ns).await;
    w.hold(&acorn.name, "OlmBlocked", "was deleted").await?;
    w.quiet(Duration::from_secs(2)).await?;
    assert_eq!(w.ever_created(CSV).len(), 2);
    Ok(())
}

async fn a_new_cluster_never_installs_the_refused_version(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    let starting = json!({"subscription": {"startingCSV": acorn.csv("1.1.0")}});
    w.install(
        &w.policy(&acorn)
            .spec(starting)
            .spec(recovering(&acorn, "1.1.0", "1.0.0")),
        &acorn,
        "1.0.0",
    )
    .await?;
    w.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn nothing_is_deleted_for_a_version_that_could_not_be_installed(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    fail_an_upgrade(
        &w,
        &acorn,
        Defect::BrokenStep,
        json!({"versionRange": "1.x"}),
    )
    .await?;
    w.publish([acorn.bundle("2.0.0")]).await?;
    for refused_or_unlisted in ["2.0.0", "1.2.0"] {
        w.edit_policy(&acorn, recovering(&acorn, "1.1.0", refused_or_unlisted))
            .await?;
        w.hold(
            &acorn.name,
            "UpgradeFailed",
            &format!("to: {}", acorn.csv("1.0.0")),
        )
        .await?;
        w.quiet(Duration::from_secs(1)).await?;
    }
    assert_eq!(deleted(&w, CSV), [""; 0]);
    Ok(())
}

async fn a_reinstall_goes_past_a_stated_start_and_upgrade_approval_none(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let spec = json!({"subscription": {"startingCSV": acorn.csv("1.0.0")}, "versionRange": "1.x"});
    fail_an_upgrade(&w, &acorn, Defect::BrokenStep, spec).await?;
    w.publish([acorn.bundle("1.2.0").with_api()]).await?;
    w.edit_policy(
        &acorn,
        recovering(&acorn, "1.1.0", "1.2.0").with(json!({"upgradeApproval": "None"})),
    )
    .await?;
    w.installed(&acorn, "1.2.0").await?;
    w.until_condition(&acorn.name, "Compliant", "True", "Compliant")
        .await
        .map(drop)
}

async fn it_works_from_the_annotation(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let hold = fail_an_upgrade(&w, &acorn, Defect::BrokenStep, json!({})).await?;
    let [line, _] = says(&hold, "add {} to the spec of {}")?;
    w.patch(
        POLICY,
        &w.ns,
        &acorn.name,
        json!({"metadata": {"annotations": {"plangate/spec": line}}}),
    )
    .await?;
    w.installed(&acorn, "1.0.0").await
}

async fn an_old_status_that_olm_writes_back_is_mended_again(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let hold = fail_an_upgrade(&w, &acorn, Defect::NeverReady, json!({})).await?;
    let failed = w.get(SUBSCRIPTION, &w.ns, &acorn.name).await?;
    w.recover_as_told(&hold).await?;
    w.installed(&acorn, "1.0.0").await?;
    w.until_subscription(&acorn, "unmarked", |s| {
        s.annotation("plangate/recovering").is_none()
    })
    .await?;
    w.patch_status(SUBSCRIPTION, &w.ns, &acorn.name, failed["status"].clone())
        .await?;
    w.installed(&acorn, "1.0.0").await?;
    assert_eq!(deleted(&w, CSV), [acorn.csv("1.1.0")]);
    ensure!(
        holds_ever(&w)
            .iter()
            .all(|hold| !hold.text("/remedy").starts_with("delete")),
        "the last good CSV was given up"
    );
    Ok(())
}
