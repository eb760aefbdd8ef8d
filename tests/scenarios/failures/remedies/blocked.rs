//! `OlmBlocked` and `NoUpgradePath`: OLM does not do what the policy allows.

use std::time::Duration;

use plangate_tests::*;

use super::{ends_at, ends_losing, finish_deleting};
use crate::deleted;

async fn installed_acorn(ctx: &TestContext) -> Result<Package> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"versionRange": ">=1"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.olm().settle(&ctx.ns).await?;
    Ok(acorn)
}

/// Publishes acorn 1.0.0 and applies its policy, in a namespace that the scenario has spoiled.
async fn wanted_acorn(ctx: &TestContext, spec: Value) -> Result<Package> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    ctx.apply(&ctx.policy(&acorn).spec(spec)).await?;
    Ok(acorn)
}

async fn add_an_edge(ctx: &TestContext, from: &str, to: &str) -> Result<()> {
    ctx.edit_catalog(|catalog| {
        catalog
            .bundles
            .iter_mut()
            .filter(|b| b.name == to)
            .for_each(|b| b.skips.push(from.into()))
    })
    .await
}

pub async fn no_edge(ctx: TestContext) -> Result<()> {
    let acorn = installed_acorn(&ctx).await?;
    ctx.publish([acorn.bundle("2.0.0").in_channel("two")])
        .await?;
    let strict = json!({"subscription": {"channel": "two"}, "complianceConfig": {"upgradesAvailable": "NonCompliant"}});
    ctx.edit_policy(&acorn, strict).await?;
    let hold = ctx.hold(&acorn.name, "NoUpgradePath", "").await?;
    ctx.until_condition(
        &acorn.name,
        "InstallPlanCompliant",
        "False",
        "NoUpgradePath",
    )
    .await?;
    ctx.until_condition(&acorn.name, "Progressing", "False", "NoUpgradePath")
        .await?;
    let [from] = says(&hold, "have the catalog's publisher add an edge from {}")?;
    add_an_edge(&ctx, &from, hold.text("/csv")).await?;
    ends_at(&ctx, &acorn, "2.0.0").await
}

pub async fn no_path_but_through_another_channel(ctx: TestContext) -> Result<()> {
    let acorn = installed_acorn(&ctx).await?;
    ctx.publish(
        acorn
            .bundles(&["2.0.0", "3.0.0"])
            .into_iter()
            .map(|bundle| bundle.in_channel("three")),
    )
    .await?;
    ctx.publish(
        acorn
            .bundles(&["1.0.0", "2.0.0"])
            .into_iter()
            .map(|bundle| bundle.in_channel("two")),
    )
    .await?;
    ctx.edit_catalog(|catalog| {
        catalog
            .bundles
            .retain(|b| (&*b.channel, &*b.version) != ("three", "2.0.0"))
    })
    .await?;
    ctx.edit_policy(&acorn, json!({"subscription": {"channel": "three"}}))
        .await?;
    let hold = ctx.hold(&acorn.name, "NoUpgradePath", "").await?;
    let [policy, channel] = says(&hold, "first set spec.subscription.channel of {} to {}")?;
    ctx.set_in(&policy, json!({"subscription": {"channel": channel}}))
        .await?;
    ends_at(&ctx, &acorn, "2.0.0").await?;
    ctx.set_in(&policy, json!({"subscription": {"channel": "three"}}))
        .await?;
    ends_at(&ctx, &acorn, "3.0.0").await
}

/// birch is pinned at 1.0.0, two steps short of 1.2.0.
async fn pinned_birch(ctx: &TestContext) -> Result<Package> {
    let [birch] = ctx.packages(["birch"]);
    ctx.publish(birch.bundles(&["1.0.0", "1.1.0", "1.2.0"]))
        .await?;
    ctx.hold_an_upgrade(&birch).await?;
    Ok(birch)
}

pub async fn no_path_until_a_dependency_upgrades(ctx: TestContext) -> Result<()> {
    let acorn = installed_acorn(&ctx).await?;
    let birch = pinned_birch(&ctx).await?;
    ctx.publish([acorn.bundle("1.1.0").requires(&birch, ">=1.2.0")])
        .await?;
    let words = "let the operators that {} requires upgrade; if they have, have the catalog's publisher add an edge from {}";
    let [_, _] = says(&ctx.hold(&acorn.name, "NoUpgradePath", "").await?, words)?;
    ctx.edit_policy(&birch, json!({"versionRange": "1.x"}))
        .await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn unpacking_for_long(ctx: TestContext) -> Result<()> {
    let acorn = installed_acorn(&ctx).await?;
    // The plan that installed it must be older than the unpacking.
    ctx.quiet(Duration::from_millis(1100)).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let unpacking = json!({"conditions": [{"type": "BundleUnpacking", "status": "True"}], "lastUpdated": now()});
    ctx.patch_status(SUBSCRIPTION, &ctx.ns, &acorn.name, unpacking)
        .await?;
    let hold = ctx.hold(&acorn.name, "Unpacking", "").await?;
    let [] = says(
        &hold,
        "wait; OLM gives up after ten minutes if the cluster cannot pull the bundle image",
    )?;
    ctx.olm().resume(&ctx.ns).await;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn abandoned_subscription(ctx: TestContext) -> Result<()> {
    let acorn = installed_acorn(&ctx).await?;
    let typo = Package::new("bicrh");
    ctx.apply(&ctx.policy(&typo)).await?;
    ctx.hold(&typo.name, "OlmBlocked", "no such package")
        .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.delete(POLICY, &ctx.ns, &typo.name).await?;
    let hold = ctx
        .hold(&acorn.name, "OlmBlocked", "no longer asks")
        .await?;
    let [] = says(
        &hold,
        "none is needed: plangate deletes it, at the latest two minutes after the policy went",
    )?;
    // A hub could still deliver the policy again.
    tokio::time::sleep(Duration::from_secs(100)).await;
    assert_eq!(deleted(&ctx, SUBSCRIPTION), [""; 0]);
    ends_losing(&ctx, &acorn, "1.1.0", &[&typo.name]).await
}

pub async fn closing(ctx: TestContext) -> Result<()> {
    let operators = TestContext::new(ctx.env.clone(), &ctx.unique("operators"), false).await?;
    ctx.delete(NAMESPACE, "", &operators.ns).await?;
    let acorn = wanted_acorn(&ctx, json!({"subscription": {"namespace": operators.ns}})).await?;
    let hold = ctx.hold(&acorn.name, "OlmBlocked", "being deleted").await?;
    let [] = says(
        &hold,
        "wait until it is gone; an enforced policy then creates it again",
    )?;
    finish_deleting(&ctx, &operators.ns).await?;
    ends_at(&operators, &acorn, "1.0.0").await?;
    ctx.until_policy(&acorn.name, "no hold", |policy| {
        policy["status"]["holds"].is_null()
    })
    .await
    .map(drop)
}

pub async fn no_group(ctx: TestContext) -> Result<()> {
    let acorn = wanted_acorn(&ctx, json!({"remediationAction": "inform"})).await?;
    let [] = says(
        &ctx.hold(&acorn.name, "OlmBlocked", "").await?,
        "create one, or enforce the policy",
    )?;
    ctx.create_group().await?;
    ctx.until_policy(&acorn.name, "no hold", |policy| {
        policy["status"]["holds"].is_null()
    })
    .await?;

    ctx.delete(OPERATOR_GROUP, &ctx.ns, "").await?;
    ctx.hold(&acorn.name, "OlmBlocked", "no OperatorGroup")
        .await?;
    ctx.edit_policy(&acorn, json!({"remediationAction": "enforce"}))
        .await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn too_many_groups(ctx: TestContext) -> Result<()> {
    ctx.create_group().await?;
    ctx.create(&objects::operator_group(&ctx.ns).named("second"))
        .await?;
    let acorn = wanted_acorn(&ctx, json!({})).await?;
    let hold = ctx.hold(&acorn.name, "OlmBlocked", "").await?;
    let [group] = says(
        &hold,
        "delete all but one, such as OperatorGroup {}; only the scope stated there is lost",
    )?;
    ctx.delete(OPERATOR_GROUP, &ctx.ns, &group).await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn forbidden_plan(ctx: TestContext) -> Result<()> {
    let acorn = wanted_acorn(
        &ctx,
        json!({"operatorGroup": {"name": "scoped", "serviceAccountName": "installer"}}),
    )
    .await?;
    let hold = ctx.hold(&acorn.name, "OlmBlocked", "is forbidden").await?;
    let [] = says(
        &hold,
        "grant the right that OLM names to the user that it names; OLM then goes on",
    )?;
    let quoted: Vec<_> = hold.text("/message").split('"').collect();
    let (user, resource, group) = (quoted[1], quoted[3], quoted[5]);
    let resource = format!("--resource={resource}.{group}");
    ctx.kubectl(&[
        "create",
        "role",
        "installer",
        "-n",
        &ctx.ns,
        "--verb=create",
        &resource,
    ])
    .await?;
    ctx.kubectl(&[
        "create",
        "rolebinding",
        "installer",
        "-n",
        &ctx.ns,
        "--role=installer",
        "--user",
        user,
    ])
    .await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn not_upgradeable(ctx: TestContext) -> Result<()> {
    let acorn = installed_acorn(&ctx).await?;
    let object = async |csv: &str, why: Option<&str>| {
        ctx.patch(
            CSV,
            &ctx.ns,
            csv,
            json!({"metadata": {"annotations": {objects::NOT_UPGRADEABLE: why}}}),
        )
        .await
    };
    object(&acorn.csv("1.0.0"), Some("a migration runs")).await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let hold = ctx
        .hold(&acorn.name, "OlmBlocked", "a migration runs")
        .await?;
    let [csv] = says(
        &hold,
        "do what OperatorCondition {} asks for, or wait until it says True",
    )?;
    let [birch] = ctx.packages(["birch"]);
    ctx.publish([birch.bundle("1.0.0")]).await?;
    ctx.apply(&ctx.policy(&birch)).await?;
    ctx.hold(&birch.name, "OlmBlocked", &acorn.csv("1.1.0"))
        .await?;
    object(&csv, None).await?;
    ends_at(&ctx, &acorn, "1.1.0").await?;
    ends_at(&ctx, &birch, "1.0.0").await
}

pub async fn vanished(ctx: TestContext) -> Result<()> {
    let acorn = installed_acorn(&ctx).await?;
    ctx.delete(CSV, &ctx.ns, &acorn.csv("1.0.0")).await?;
    let words = "delete Subscription {}, which an enforced policy creates afresh; what the policy does not state of it is \
                 lost, and the CRDs and their objects stay";
    let [name] = says(&ctx.hold(&acorn.name, "OlmBlocked", "").await?, words)?;
    ctx.delete(SUBSCRIPTION, &ctx.ns, &name).await?;
    ends_losing(&ctx, &acorn, "1.0.0", &[&name]).await
}

pub async fn unpack_failed(ctx: TestContext) -> Result<()> {
    let acorn = installed_acorn(&ctx).await?;
    ctx.publish([acorn.bundle("1.1.0").defect(Defect::FailedUnpack)])
        .await?;
    let words = "see to it that the cluster can pull the bundle image; OLM tries again once the failed Job in the \
                 catalog's namespace is gone";
    let [] = says(&ctx.hold(&acorn.name, "OlmBlocked", "").await?, words)?;
    ctx.edit_catalog(|catalog| {
        catalog
            .bundles
            .iter_mut()
            .for_each(|bundle| bundle.defect = None)
    })
    .await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn guarded(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install_by_hand(&acorn).await?;
    ctx.apply(
        &ctx.policy(&acorn)
            .spec(json!({"remediationAction": "inform"})),
    )
    .await?;
    let label = json!({"metadata": {"labels": {"plangate/guarded": "true"}}});
    ctx.patch(NAMESPACE, "", &ctx.ns, label).await?;
    // The stand-in only tries again. This is what OLM makes of the refusal.
    let approved = objects::install_plan(&ctx.ns, &[], &[]).spec(json!({"approved": true}));
    let dry_run = format!("{}?dryRun=All", PLAN.path(&ctx.ns, ""));
    let refusal = eventually("the guard", || async {
        Ok(ctx.call("POST", &dry_run, &approved).await.err())
    })
    .await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let condition = json!({
        "type": "BundleUnpackFailed",
        "status": "True",
        "reason": "EnsureInstallPlanFailed",
        "message": format!("error ensuring InstallPlan: {refusal:#}"),
    });
    ctx.patch_status(
        SUBSCRIPTION,
        &ctx.ns,
        &acorn.name,
        json!({"conditions": [condition]}),
    )
    .await?;

    let words = "enforce a policy for its package (see plangate adopt); a running plangate then approves in OLM's place";
    let [] = says(&ctx.hold(&acorn.name, "OlmBlocked", "").await?, words)?;
    ctx.edit_policy(&acorn, json!({"remediationAction": "enforce"}))
        .await?;
    ctx.olm().resume(&ctx.ns).await;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn catalog_down(ctx: TestContext) -> Result<()> {
    ctx.olm()
        .publish(Catalog {
            health: Health::Unreachable,
            ..Catalog::new(&ctx.ns, "unused")
        })
        .await?;
    let acorn = wanted_acorn(&ctx, json!({})).await?;
    let words = "repair or delete CatalogSource {}/{}, even if no Subscription here uses it; deleting it ends all upgrades \
                 from it";
    let [namespace, name] = says(
        &ctx.hold(&acorn.name, "OlmBlocked", "cannot read").await?,
        words,
    )?;
    ctx.olm().publish(Catalog::new(&namespace, &name)).await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn nothing_in_the_catalog(ctx: TestContext) -> Result<()> {
    let wrong = json!({"source": "nowhere", "channel": "stabel", "startingCSV": "acorn.v0"});
    let acorn = wanted_acorn(&ctx, json!({"subscription": wrong})).await?;
    for field in ["source", "channel", "startingCSV"] {
        let hold = ctx
            .hold(&acorn.name, "OlmBlocked", &format!("correct the {field}"))
            .await?;
        let [field, _] = says(
            &hold,
            "correct the {} of Subscription {}, in its policy if it has one",
        )?;
        let right = &ctx.policy(&acorn)["spec"]["subscription"][&field];
        ctx.edit_policy(&acorn, json!({"subscription": {field: right}}))
            .await?;
    }
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn cut_off(ctx: TestContext) -> Result<()> {
    let acorn = installed_acorn(&ctx).await?;
    ctx.edit_policy(&acorn, json!({"remediationAction": "inform"}))
        .await?;
    ctx.until_policy(&acorn.name, "seen", |_| true).await?;
    ctx.delete(SUBSCRIPTION, &ctx.ns, &acorn.name).await?;
    ctx.create(&ctx.subscription(&acorn)).await?;
    let words = "an enforced policy for the package {} reconnects it within a minute; write one if there is none";
    let [package] = says(
        &ctx.hold(&acorn.name, "OlmBlocked", "belongs to no").await?,
        words,
    )?;
    ctx.apply(&ctx.policy(&Package::new(package))).await?;
    ends_losing(&ctx, &acorn, "1.0.0", &[&acorn.name]).await
}

pub async fn stray_csv(ctx: TestContext) -> Result<()> {
    let acorn = installed_acorn(&ctx).await?;
    ctx.create(&objects::installed_csv(&ctx.ns, &acorn.bundle("0.9.0")))
        .await?;
    let hold = ctx.hold(&acorn.name, "OlmBlocked", "").await?;
    let [csv] = says(
        &hold,
        "delete ClusterServiceVersion {}; that version stops, and the CRDs and their objects stay",
    )?;
    ctx.delete(CSV, &ctx.ns, &csv).await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn dependency_two_steps_away(ctx: TestContext) -> Result<()> {
    let ([acorn], birch) = (ctx.packages(["acorn"]), pinned_birch(&ctx).await?);
    ctx.publish([acorn.bundle("1.0.0").requires(&birch, ">=1.2.0")])
        .await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    let hold = ctx
        .hold(
            &acorn.name,
            "OlmBlocked",
            &format!("requires the package {} >=1.2.0", birch.name),
        )
        .await?;
    let [] = says(
        &hold,
        "let that dependency upgrade until it fits; if no catalog has such a version, add one that does",
    )?;
    ctx.edit_policy(&birch, json!({"versionRange": "1.x"}))
        .await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn shared_api(ctx: TestContext) -> Result<()> {
    let [acorn, rival] = ctx.packages(["acorn", "rival"]);
    let api =
        json!({"group": format!("{}.example.com", acorn.name), "kind": "Widget", "version": "v1"});
    ctx.prepare([
        acorn.bundle("1.0.0").with_api(),
        rival.bundle("1.0.0").property("olm.gvk", api),
    ])
    .await?;
    ctx.install(&ctx.policy(&acorn), &acorn, "1.0.0").await?;
    ctx.create(&ctx.subscription(&rival)).await?;
    let hold = ctx
        .hold(&acorn.name, "OlmBlocked", "would provide the API Widget")
        .await?;
    let words = "delete Subscription {}, after its policy if it has one; it has installed nothing, so nothing is lost";
    let [name] = says(&hold, words)?;
    ctx.delete(SUBSCRIPTION, &ctx.ns, &name).await?;
    ends_losing(&ctx, &acorn, "1.0.0", &[&rival.name]).await
}

pub async fn unknown_conflict(ctx: TestContext) -> Result<()> {
    let [birch] = ctx.packages(["birch"]);
    ctx.olm().pause(&ctx.ns).await;
    ctx.prepare([
        birch.bundle("1.0.0"),
        birch.bundle("2.0.0").in_channel("two"),
    ])
    .await?;
    ctx.create(&ctx.subscription(&birch)).await?;
    ctx.create(
        &ctx.subscription(&birch)
            .named("second")
            .spec(json!({"channel": "two"})),
    )
    .await?;
    let acorn = wanted_acorn(&ctx, json!({})).await?;
    ctx.olm().resume(&ctx.ns).await;
    let hold = ctx
        .hold(&acorn.name, "OlmBlocked", "subscription second exists")
        .await?;
    let [] = says(
        &hold,
        "change the Subscriptions that OLM names so that they fit together",
    )?;
    ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        "second",
        json!({"spec": {"channel": "stable"}}),
    )
    .await?;
    let is_unblocked = |policy: &Value| {
        policy
            .items("/status/holds")
            .iter()
            .all(|hold| hold["reason"] != "OlmBlocked")
    };
    ctx.until_policy(&acorn.name, "a plan", |policy| {
        is_unblocked(policy) && policy["status"]["pendingCSV"].is_string()
    })
    .await?;
    assert_eq!(deleted(&ctx, SUBSCRIPTION), [""; 0]);
    Ok(())
}
