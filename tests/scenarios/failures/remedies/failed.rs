//! `UpgradeFailed`, and each way out of it.

use std::time::Duration;

use plangate_tests::*;

use super::ends_at;
use crate::{deleted, fail_an_upgrade, recovering};

/// Follows the remedy, and sees 1.0.0 run again and a release that skips the failed one install.
async fn goes_back_and_on(ctx: &TestContext, acorn: &Package, hold: &Value) -> Result<()> {
    assert_eq!(ctx.recover_as_told(hold).await?, acorn.csv("1.0.0"));
    runs_again_and_goes_on(ctx, acorn).await
}

async fn runs_again_and_goes_on(ctx: &TestContext, acorn: &Package) -> Result<()> {
    ctx.hold(&acorn.name, "VersionNotAllowed", "bans it by name")
        .await?;
    ctx.installed(acorn, "1.0.0").await?;
    ctx.edit_policy(acorn, json!({"versionRange": "1.x"}))
        .await?;
    ctx.publish([acorn.bundle("1.1.1").with_api().skip_range("<1.1.1")])
        .await?;
    ends_at(ctx, acorn, "1.1.1").await
}

pub async fn recover(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let hold = fail_an_upgrade(&ctx, &acorn, Defect::NeverReady, json!({})).await?;
    ensure!(
        hold.text("/remedy")
            .contains("the CRDs have already changed"),
        "{hold}"
    );
    goes_back_and_on(&ctx, &acorn, &hold).await
}

pub async fn failed_csv_deleted_by_hand(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    fail_an_upgrade(&ctx, &acorn, Defect::BrokenStep, json!({})).await?;
    ctx.delete(CSV, &ctx.ns, &acorn.csv("1.1.0")).await?;
    let hold = ctx
        .hold(&acorn.name, "UpgradeFailed", "was deleted")
        .await?;
    goes_back_and_on(&ctx, &acorn, &hold).await
}

pub async fn stopped_before_the_csv(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let hold = fail_an_upgrade(&ctx, &acorn, Defect::InvalidCsv, json!({})).await?;
    ensure!(
        !hold.text("/remedy").contains("already"),
        "no step has run: {hold}"
    );
    goes_back_and_on(&ctx, &acorn, &hold).await
}

pub async fn pin_moved_on(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    fail_an_upgrade(&ctx, &acorn, Defect::BrokenStep, json!({})).await?;
    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    let hold = ctx
        .hold(&acorn.name, "UpgradeFailed", "to its spec.versions")
        .await?;
    goes_back_and_on(&ctx, &acorn, &hold).await
}

pub async fn without_a_policy(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0").with_api()]).await?;
    ctx.install_by_hand(&acorn).await?;
    ctx.apply(
        &ctx.policy(&acorn)
            .spec(json!({"remediationAction": "inform"})),
    )
    .await?;
    ctx.publish([acorn.bundle("1.1.0").with_api().defect(Defect::BrokenStep)])
        .await?;
    let hold = ctx.hold(&acorn.name, "UpgradeFailed", "").await?;
    let [line, _] = says(
        &hold,
        "write an enforced policy for its package with {}; plangate then deletes {}",
    )?;
    ctx.apply(&ctx.policy(&acorn).spec(parse_yaml(&line)?.remove(0)))
        .await?;
    runs_again_and_goes_on(&ctx, &acorn).await
}

pub async fn first_install(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0").defect(Defect::NeverReady)])
        .await?;
    ctx.apply(&ctx.policy(&acorn).spec(json!({"upgradeApproval": "None"})))
        .await?;
    let hold = ctx
        .hold(&acorn.name, "UpgradeFailed", "the installation")
        .await?;
    awaits_a_release(&ctx, &acorn, &hold, "1.0.1").await
}

pub async fn required_by_a_neighbor_that_has_upgraded(ctx: TestContext) -> Result<()> {
    let both @ [acorn, birch] = &ctx.packages(["acorn", "birch"]);
    let upgrades = [
        acorn.bundle("1.1.0").requires(birch, ">=1.1.0"),
        birch.bundle("1.1.0").defect(Defect::NeverReady),
    ];
    upgrade_together(&ctx, both, upgrades).await?;
    let hold = ctx.hold(&birch.name, "UpgradeFailed", "").await?;
    awaits_a_release(&ctx, birch, &hold, "1.1.1").await?;
    ends_at(&ctx, acorn, "1.1.0").await
}

async fn awaits_a_release(
    ctx: &TestContext,
    package: &Package,
    hold: &Value,
    version: &str,
) -> Result<()> {
    let words = "wait until the channel has another version that suits the policy and the operators that require this \
                 one, then add {} to the policy";
    let [line] = says(hold, words)?;
    ctx.publish([package.bundle(version)]).await?;
    ctx.edit_policy(
        package,
        parse_yaml(&line.replace("that version", &package.csv(version)))?.remove(0),
    )
    .await?;
    ends_at(ctx, package, version).await
}

pub async fn under_way(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let hold = fail_an_upgrade(&ctx, &acorn, Defect::BrokenStep, json!({})).await?;
    let keep = async |finalizers: Value| {
        ctx.patch(
            CSV,
            &ctx.ns,
            &acorn.csv("1.1.0"),
            json!({"metadata": {"finalizers": finalizers}}),
        )
        .await
    };
    keep(json!(["example.com/cleanup"])).await?;
    ctx.recover_as_told(&hold).await?;
    let hold = ctx
        .hold(&acorn.name, "UpgradeFailed", "none is needed")
        .await?;
    let [_] = says(&hold, "none is needed: plangate is putting {} in its place")?;
    ctx.until_condition(&acorn.name, "Progressing", "True", "Recovering")
        .await?;
    keep(Value::Null).await?;
    runs_again_and_goes_on(&ctx, &acorn).await
}

pub async fn paused(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let hold = fail_an_upgrade(&ctx, &acorn, Defect::BrokenStep, json!({})).await?;
    ctx.set_paused(&ctx.ns, true).await?;
    ctx.recover_as_told(&hold).await?;
    let hold = ctx
        .hold(&acorn.name, "UpgradeFailed", "plangate/paused")
        .await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    assert_eq!(deleted(&ctx, CSV), [""; 0]);
    let [key, namespace] = says(&hold, "remove the annotation {} from Namespace {}")?;
    ctx.patch(
        NAMESPACE,
        "",
        &namespace,
        json!({"metadata": {"annotations": {key: null}}}),
    )
    .await?;
    runs_again_and_goes_on(&ctx, &acorn).await
}

/// Installs 1.0.0 of both, and publishes both upgrades for one plan.
async fn upgrade_together(
    ctx: &TestContext,
    [acorn, birch]: &[Package; 2],
    upgrades: [Bundle; 2],
) -> Result<()> {
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    for package in [acorn, birch] {
        ctx.install(
            &ctx.policy(package).spec(json!({"versionRange": "1.x"})),
            package,
            "1.0.0",
        )
        .await?;
    }
    ctx.publish(upgrades).await
}

pub async fn two_at_once(ctx: TestContext) -> Result<()> {
    let both @ [acorn, birch] = &ctx.packages(["acorn", "birch"]);
    upgrade_together(
        &ctx,
        both,
        [acorn, birch].map(|it| it.bundle("1.1.0").defect(Defect::NeverReady)),
    )
    .await?;
    ctx.hold(&birch.name, "UpgradeFailed", "").await?;
    ctx.publish([acorn.bundle("1.2.0")]).await?;
    ctx.edit_policy(acorn, recovering(acorn, "1.1.0", "1.2.0"))
        .await?;
    let hold = ctx
        .hold(&acorn.name, "UpgradeFailed", "first follow")
        .await?;
    let [package] = says(
        &hold,
        "first follow the remedy for {}: until then OLM could not install anything in its place",
    )?;
    assert_eq!(deleted(&ctx, CSV), [""; 0]);
    ctx.recover_as_told(&ctx.hold(&package, "UpgradeFailed", "").await?)
        .await?;
    ctx.installed(birch, "1.0.0").await?;
    // It shares its plan with birch's refused upgrade, and does not wait for that.
    ends_at(&ctx, acorn, "1.2.0").await
}

pub async fn while_a_catalog_is_down(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    fail_an_upgrade(&ctx, &acorn, Defect::BrokenStep, json!({})).await?;
    ctx.publish([acorn.bundle("1.2.0").with_api()]).await?;
    ctx.olm()
        .publish(Catalog {
            health: Health::Unreachable,
            ..Catalog::new(&ctx.ns, "unused")
        })
        .await?;
    ctx.hold(&acorn.name, "OlmBlocked", "cannot read").await?;
    ctx.edit_policy(&acorn, recovering(&acorn, "1.1.0", "1.2.0"))
        .await?;
    let hold = ctx
        .hold(&acorn.name, "UpgradeFailed", "first follow")
        .await?;
    let [] = says(
        &hold,
        "first follow the remedy for OlmBlocked: until then OLM could not install anything in its place",
    )?;
    assert_eq!(deleted(&ctx, CSV), [""; 0]);
    ctx.olm().withdraw(&ctx.ns, "unused").await?;
    ends_at(&ctx, &acorn, "1.2.0").await
}

pub async fn neighbor_in_the_failed_plan(ctx: TestContext) -> Result<()> {
    let both @ [acorn, birch] = &ctx.packages(["acorn", "birch"]);
    upgrade_together(
        &ctx,
        both,
        [
            acorn.bundle("1.1.0").defect(Defect::BrokenStep),
            birch.bundle("1.1.0"),
        ],
    )
    .await?;
    let hold = ctx.hold(&birch.name, "OlmBlocked", "is stuck at").await?;
    let [package] = says(
        &hold,
        "follow the remedy for {}, which plangate status shows",
    )?;
    // With nothing new to offer for acorn, only the failed plan's deletion makes OLM plan for
    // birch.
    ctx.withdraw(&acorn.csv("1.1.0")).await?;
    ctx.recover_as_told(&ctx.hold(&package, "UpgradeFailed", "").await?)
        .await?;
    ends_at(&ctx, acorn, "1.0.0").await?;
    ends_at(&ctx, birch, "1.1.0").await
}

pub async fn may_have_run(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    fail_an_upgrade(&ctx, &acorn, Defect::NeverReady, json!({})).await?;
    let csv = ctx.get(CSV, &ctx.ns, &acorn.csv("1.1.0")).await?;
    let failed = &csv["status"]["conditions"][0];
    let record =
        json!({"conditions": [failed.clone().with(json!({"phase": "Succeeded"})), failed]});
    ctx.patch_status(CSV, &ctx.ns, csv.name(), record).await?;
    ctx.edit_policy(&acorn, recovering(&acorn, "1.1.0", "1.0.0"))
        .await?;
    let hold = ctx
        .hold(&acorn.name, "UpgradeFailed", "may have run")
        .await?;
    let [_] = says(
        &hold,
        "remove the cause that the status of {} gives; it may have run before, so recover leaves it alone",
    )?;
    ctx.quiet(Duration::from_secs(2)).await?;
    assert_eq!(deleted(&ctx, CSV), [""; 0]);
    ctx.make_available(&acorn).await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn runs_although_its_plan_failed(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    fail_an_upgrade(&ctx, &acorn, Defect::BrokenLastStep, json!({})).await?;
    let hold = ctx.hold(&acorn.name, "UpgradeFailed", "runs, but").await?;
    let words = "{} runs, but without what the remaining steps would have created; create that by hand, then delete \
                 InstallPlan {}, which loses only the record of the failure";
    let [_, plan] = says(&hold, words)?;
    for step in ctx
        .get(PLAN, &ctx.ns, &plan)
        .await?
        .items("/status/plan")
        .iter()
        .filter(|step| step["status"] == "Unknown")
    {
        let object = Kind::new("v1", step.text("/resource/kind"))
            .object(&ctx.ns, step.text("/resource/name"));
        ctx.create(&object.spec(json!({"clusterIP": "None"})))
            .await?;
    }
    ctx.delete(PLAN, &ctx.ns, &plan).await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}
