//! `UpgradeFailed`, and each way out of it.

use std::time::Duration;

use plangate_tests::*;

use super::ends_at;
use crate::{deleted, fail_an_upgrade, make_available, recovering};

/// Follows the remedy, and sees 1.0.0 run again and a release that skips the failed one install.
async fn goes_back_and_on(w: &World, acorn: &Package, hold: &Value) -> Result<()> {
    assert_eq!(w.recover_as_told(hold).await?, acorn.csv("1.0.0"));
    runs_again_and_goes_on(w, acorn).await
}

async fn runs_again_and_goes_on(w: &World, acorn: &Package) -> Result<()> {
    w.hold(&acorn.name, "VersionNotAllowed", "bans it by name")
        .await?;
    w.installed(acorn, "1.0.0").await?;
    w.edit_policy(acorn, json!({"versionRange": "1.x"})).await?;
    w.publish([acorn.bundle("1.1.1").with_api().skip_range("<1.1.1")])
        .await?;
    ends_at(w, acorn, "1.1.1").await
}

pub async fn recover(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let hold = fail_an_upgrade(&w, &acorn, Defect::NeverReady, json!({})).await?;
    ensure!(
        hold.text("/remedy")
            .contains("the CRDs have already changed"),
        "{hold}"
    );
    goes_back_and_on(&w, &acorn, &hold).await
}

pub async fn failed_csv_deleted_by_hand(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    fail_an_upgrade(&w, &acorn, Defect::BrokenStep, json!({})).await?;
    w.delete(CSV, &w.ns, &acorn.csv("1.1.0")).await?;
    let hold = w.hold(&acorn.name, "UpgradeFailed", "was deleted").await?;
    goes_back_and_on(&w, &acorn, &hold).await
}

pub async fn stopped_before_the_csv(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let hold = fail_an_upgrade(&w, &acorn, Defect::InvalidCsv, json!({})).await?;
    ensure!(
        !hold.text("/remedy").contains("already"),
        "no step has run: {hold}"
    );
    goes_back_and_on(&w, &acorn, &hold).await
}

pub async fn pin_moved_on(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    fail_an_upgrade(&w, &acorn, Defect::BrokenStep, json!({})).await?;
    w.move_pin(&acorn, &["1.1.0"]).await?;
    let hold = w
        .hold(&acorn.name, "UpgradeFailed", "to its spec.versions")
        .await?;
    goes_back_and_on(&w, &acorn, &hold).await
}

pub async fn without_a_policy(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0").with_api()]).await?;
    w.install_by_hand(&acorn).await?;
    w.apply(
        &w.policy(&acorn)
            .spec(json!({"remediationAction": "inform"})),
    )
    .await?;
    w.publish([acorn.bundle("1.1.0").with_api().defect(Defect::BrokenStep)])
        .await?;
    let hold = w.hold(&acorn.name, "UpgradeFailed", "").await?;
    let [line, _] = says(
        &hold,
        "write an enforced policy for its package with {}; plangate then deletes {}",
    )?;
    w.apply(&w.policy(&acorn).spec(parse_yaml(&line)?.remove(0)))
        .await?;
    runs_again_and_goes_on(&w, &acorn).await
}

pub async fn first_install(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0").defect(Defect::NeverReady)])
        .await?;
    w.apply(&w.policy(&acorn).spec(json!({"upgradeApproval": "None"})))
        .await?;
    let hold = w
        .hold(&acorn.name, "UpgradeFailed", "the installation")
        .await?;
    awaits_a_release(&w, &acorn, &hold, "1.0.1").await
}

pub async fn required_by_a_neighbor_that_has_upgraded(w: World) -> Result<()> {
    let both @ [acorn, birch] = &w.packages(["acorn", "birch"]);
    let upgrades = [
        acorn.bundle("1.1.0").requires(birch, ">=1.1.0"),
        birch.bundle("1.1.0").defect(Defect::NeverReady),
    ];
    upgrade_together(&w, both, upgrades).await?;
    let hold = w.hold(&birch.name, "UpgradeFailed", "").await?;
    awaits_a_release(&w, birch, &hold, "1.1.1").await?;
    ends_at(&w, acorn, "1.1.0").await
}

async fn awaits_a_release(w: &World, package: &Package, hold: &Value, version: &str) -> Result<()> {
    let words = "wait until the channel has another version that suits the policy and the operators that require this \
                 one, then add {} to the policy";
    let [line] = says(hold, words)?;
    w.publish([package.bundle(version)]).await?;
    w.edit_policy(
        package,
        parse_yaml(&line.replace("that version", &package.csv(version)))?.remove(0),
    )
    .await?;
    ends_at(w, package, version).await
}

pub async fn under_way(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let hold = fail_an_upgrade(&w, &acorn, Defect::BrokenStep, json!({})).await?;
    let keep = async |finalizers: Value| {
        w.patch(
            CSV,
            &w.ns,
            &acorn.csv("1.1.0"),
            json!({"metadata": {"finalizers": finalizers}}),
        )
        .await
    };
    keep(json!(["example.com/cleanup"])).await?;
    w.recover_as_told(&hold).await?;
    let hold = w
        .hold(&acorn.name, "UpgradeFailed", "none is needed")
        .await?;
    let [_] = says(&hold, "none is needed: plangate is putting {} in its place")?;
    w.until_condition(&acorn.name, "Progressing", "True", "Recovering")
        .await?;
    keep(Value::Null).await?;
    runs_again_and_goes_on(&w, &acorn).await
}

pub async fn paused(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let hold = fail_an_upgrade(&w, &acorn, Defect::BrokenStep, json!({})).await?;
    w.set_paused(&w.ns, true).await?;
    w.recover_as_told(&hold).await?;
    let hold = w
        .hold(&acorn.name, "UpgradeFailed", "plangate/paused")
        .await?;
    w.quiet(Duration::from_secs(2)).await?;
    assert_eq!(deleted(&w, CSV), [""; 0]);
    let [key, namespace] = says(&hold, "remove the annotation {} from Namespace {}")?;
    w.patch(
        NAMESPACE,
        "",
        &namespace,
        json!({"metadata": {"annotations": {key: null}}}),
    )
    .await?;
    runs_again_and_goes_on(&w, &acorn).await
}

/// Installs 1.0.0 of both, and publishes both upgrades for one plan.
async fn upgrade_together(
    w: &World,
    [acorn, birch]: &[Package; 2],
    upgrades: [Bundle; 2],
) -> Result<()> {
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    for package in [acorn, birch] {
        w.install(
            &w.policy(package).spec(json!({"versionRange": "1.x"})),
            package,
            "1.0.0",
        )
        .await?;
    }
    w.publish(upgrades).await
}

pub async fn two_at_once(w: World) -> Result<()> {
    let both @ [acorn, birch] = &w.packages(["acorn", "birch"]);
    upgrade_together(
        &w,
        both,
        [acorn, birch].map(|it| it.bundle("1.1.0").defect(Defect::NeverReady)),
    )
    .await?;
    w.hold(&birch.name, "UpgradeFailed", "").await?;
    w.publish([acorn.bundle("1.2.0")]).await?;
    w.edit_policy(acorn, recovering(acorn, "1.1.0", "1.2.0"))
        .await?;
    let hold = w.hold(&acorn.name, "UpgradeFailed", "first follow").await?;
    let [package] = says(
        &hold,
        "first follow the remedy for {}: until then OLM could not install anything in its place",
    )?;
    assert_eq!(deleted(&w, CSV), [""; 0]);
    w.recover_as_told(&w.hold(&package, "UpgradeFailed", "").await?)
        .await?;
    w.installed(birch, "1.0.0").await?;
    // It shares its plan with birch's refused upgrade, and does not wait for that.
    ends_at(&w, acorn, "1.2.0").await
}

pub async fn while_a_catalog_is_down(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    fail_an_upgrade(&w, &acorn, Defect::BrokenStep, json!({})).await?;
    w.publish([acorn.bundle("1.2.0").with_api()]).await?;
    w.olm()
        .publish(Catalog {
            health: Health::Unreachable,
            ..Catalog::new(&w.ns, "unused")
        })
        .await?;
    w.hold(&acorn.name, "OlmBlocked", "cannot read").await?;
    w.edit_policy(&acorn, recovering(&acorn, "1.1.0", "1.2.0"))
        .await?;
    let hold = w.hold(&acorn.name, "UpgradeFailed", "first follow").await?;
    let [] = says(
        &hold,
        "first follow the remedy for OlmBlocked: until then OLM could not install anything in its place",
    )?;
    assert_eq!(deleted(&w, CSV), [""; 0]);
    w.olm().withdraw(&w.ns, "unused").await?;
    ends_at(&w, &acorn, "1.2.0").await
}

pub async fn neighbor_in_the_failed_plan(w: World) -> Result<()> {
    let both @ [acorn, birch] = &w.packages(["acorn", "birch"]);
    upgrade_together(
        &w,
        both,
        [
            acorn.bundle("1.1.0").defect(Defect::BrokenStep),
            birch.bundle("1.1.0"),
        ],
    )
    .await?;
    let hold = w.hold(&birch.name, "OlmBlocked", "is stuck at").await?;
    let [package] = says(
        &hold,
        "follow the remedy for {}, which plangate status shows",
    )?;
    // With nothing new to offer for acorn, only the failed plan's deletion makes OLM plan for
    // birch.
    w.withdraw(&acorn.csv("1.1.0")).await?;
    w.recover_as_told(&w.hold(&package, "UpgradeFailed", "").await?)
        .await?;
    ends_at(&w, acorn, "1.0.0").await?;
    ends_at(&w, birch, "1.1.0").await
}

pub async fn may_have_run(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    fail_an_upgrade(&w, &acorn, Defect::NeverReady, json!({})).await?;
    let csv = w.get(CSV, &w.ns, &acorn.csv("1.1.0")).await?;
    let failed = &csv["status"]["conditions"][0];
    let record =
        json!({"conditions": [failed.clone().with(json!({"phase": "Succeeded"})), failed]});
    w.patch_status(CSV, &w.ns, csv.name(), record).await?;
    w.edit_policy(&acorn, recovering(&acorn, "1.1.0", "1.0.0"))
        .await?;
    let hold = w.hold(&acorn.name, "UpgradeFailed", "may have run").await?;
    let [_] = says(
        &hold,
        "remove the cause that the status of {} gives; it may have run before, so recover leaves it alone",
    )?;
    w.quiet(Duration::from_secs(2)).await?;
    assert_eq!(deleted(&w, CSV), [""; 0]);
    make_available(&w, &acorn).await?;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn runs_although_its_plan_failed(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    fail_an_upgrade(&w, &acorn, Defect::BrokenLastStep, json!({})).await?;
    let hold = w.hold(&acorn.name, "UpgradeFailed", "runs, but").await?;
    let words = "{} runs, but without what the remaining steps would have created; create that by hand, then delete \
                 InstallPlan {}, which loses only the record of the failure";
    let [_, plan] = says(&hold, words)?;
    for step in w
        .get(PLAN, &w.ns, &plan)
        .await?
        .items("/status/plan")
        .iter()
        .filter(|step| step["status"] == "Unknown")
    {
        let object =
            Kind::new("v1", step.text("/resource/kind")).object(&w.ns, step.text("/resource/name"));
        w.create(&object.spec(json!({"clusterIP": "None"}))).await?;
    }
    w.delete(PLAN, &w.ns, &plan).await?;
    ends_at(&w, &acorn, "1.1.0").await
}
