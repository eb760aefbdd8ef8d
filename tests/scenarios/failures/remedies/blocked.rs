//! `OlmBlocked` and `NoUpgradePath`: OLM does not do what the policy allows.

use std::time::Duration;

use plangate_tests::*;

use super::{ends_at, ends_losing, finish_deleting};
use crate::deleted;

async fn installed_acorn(w: &World) -> Result<Package> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install(
        &w.policy(&acorn).spec(json!({"versionRange": ">=1"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    w.olm().settle(&w.ns).await?;
    Ok(acorn)
}

/// Publishes acorn 1.0.0 and applies its policy, in a namespace that the scenario has spoiled.
async fn wanted_acorn(w: &World, spec: Value) -> Result<Package> {
    let [acorn] = w.packages(["acorn"]);
    w.publish([acorn.bundle("1.0.0")]).await?;
    w.apply(&w.policy(&acorn).spec(spec)).await?;
    Ok(acorn)
}

async fn add_an_edge(w: &World, from: &str, to: &str) -> Result<()> {
    w.edit_catalog(|catalog| {
        catalog
            .bundles
            .iter_mut()
            .filter(|b| b.name == to)
            .for_each(|b| b.skips.push(from.into()))
    })
    .await
}

pub async fn no_edge(w: World) -> Result<()> {
    let acorn = installed_acorn(&w).await?;
    w.publish([acorn.bundle("2.0.0").in_channel("two")]).await?;
    let strict = json!({"subscription": {"channel": "two"}, "complianceConfig": {"upgradesAvailable": "NonCompliant"}});
    w.edit_policy(&acorn, strict).await?;
    let hold = w.hold(&acorn.name, "NoUpgradePath", "").await?;
    w.until_condition(
        &acorn.name,
        "InstallPlanCompliant",
        "False",
        "NoUpgradePath",
    )
    .await?;
    w.until_condition(&acorn.name, "Progressing", "False", "NoUpgradePath")
        .await?;
    let [from] = says(&hold, "have the catalog's publisher add an edge from {}")?;
    add_an_edge(&w, &from, hold.text("/csv")).await?;
    ends_at(&w, &acorn, "2.0.0").await
}

pub async fn no_path_but_through_another_channel(w: World) -> Result<()> {
    let acorn = installed_acorn(&w).await?;
    w.publish(
        acorn
            .bundles(&["2.0.0", "3.0.0"])
            .into_iter()
            .map(|bundle| bundle.in_channel("three")),
    )
    .await?;
    w.publish(
        acorn
            .bundles(&["1.0.0", "2.0.0"])
            .into_iter()
            .map(|bundle| bundle.in_channel("two")),
    )
    .await?;
    w.edit_catalog(|catalog| {
        catalog
            .bundles
            .retain(|b| (&*b.channel, &*b.version) != ("three", "2.0.0"))
    })
    .await?;
    w.edit_policy(&acorn, json!({"subscription": {"channel": "three"}}))
        .await?;
    let hold = w.hold(&acorn.name, "NoUpgradePath", "").await?;
    let [policy, channel] = says(&hold, "first set spec.subscription.channel of {} to {}")?;
    w.set_in(&policy, json!({"subscription": {"channel": channel}}))
        .await?;
    ends_at(&w, &acorn, "2.0.0").await?;
    w.set_in(&policy, json!({"subscription": {"channel": "three"}}))
        .await?;
    ends_at(&w, &acorn, "3.0.0").await
}

/// birch is pinned at 1.0.0, two steps short of 1.2.0.
async fn pinned_birch(w: &World) -> Result<Package> {
    let [birch] = w.packages(["birch"]);
    w.publish(birch.bundles(&["1.0.0", "1.1.0", "1.2.0"]))
        .await?;
    w.hold_an_upgrade(&birch).await?;
    Ok(birch)
}

pub async fn no_path_until_a_dependency_upgrades(w: World) -> Result<()> {
    let acorn = installed_acorn(&w).await?;
    let birch = pinned_birch(&w).await?;
    w.publish([acorn.bundle("1.1.0").requires(&birch, ">=1.2.0")])
        .await?;
    let words = "let the operators that {} requires upgrade; if they have, have the catalog's publisher add an edge from {}";
    let [_, _] = says(&w.hold(&acorn.name, "NoUpgradePath", "").await?, words)?;
    w.edit_policy(&birch, json!({"versionRange": "1.x"}))
        .await?;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn unpacking_for_long(w: World) -> Result<()> {
    let acorn = installed_acorn(&w).await?;
    // The plan that installed it must be older than the unpacking.
    w.quiet(Duration::from_millis(1100)).await?;
    w.olm().pause(&w.ns).await;
    w.publish([acorn.bundle("1.1.0")]).await?;
    let unpacking = json!({"conditions": [{"type": "BundleUnpacking", "status": "True"}], "lastUpdated": now()});
    w.patch_status(SUBSCRIPTION, &w.ns, &acorn.name, unpacking)
        .await?;
    let hold = w.hold(&acorn.name, "Unpacking", "").await?;
    let [] = says(
        &hold,
        "wait; OLM gives up after ten minutes if the cluster cannot pull the bundle image",
    )?;
    w.olm().resume(&w.ns).await;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn abandoned_subscription(w: World) -> Result<()> {
    let acorn = installed_acorn(&w).await?;
    let typo = Package::new("bicrh");
    w.apply(&w.policy(&typo)).await?;
    w.hold(&typo.name, "OlmBlocked", "no such package").await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    w.delete(POLICY, &w.ns, &typo.name).await?;
    let hold = w.hold(&acorn.name, "OlmBlocked", "no longer asks").await?;
    let [] = says(
        &hold,
        "none is needed: plangate deletes it, at the latest two minutes after the policy went",
    )?;
    // A hub could still deliver the policy again.
    tokio::time::sleep(Duration::from_secs(100)).await;
    assert_eq!(deleted(&w, SUBSCRIPTION), [""; 0]);
    ends_losing(&w, &acorn, "1.1.0", &[&typo.name]).await
}

pub async fn closing(w: World) -> Result<()> {
    let operators = World::new(w.site.clone(), &w.unique("operators"), false).await?;
    w.delete(NAMESPACE, "", &operators.ns).await?;
    let acorn = wanted_acorn(&w, json!({"subscription": {"namespace": operators.ns}})).await?;
    let hold = w.hold(&acorn.name, "OlmBlocked", "being deleted").await?;
    let [] = says(
        &hold,
        "wait until it is gone; an enforced policy then creates it again",
    )?;
    finish_deleting(&w, &operators.ns).await?;
    ends_at(&operators, &acorn, "1.0.0").await?;
    w.until_policy(&acorn.name, "no hold", |policy| {
        policy["status"]["holds"].is_null()
    })
    .await
    .map(drop)
}

pub async fn no_group(w: World) -> Result<()> {
    let acorn = wanted_acorn(&w, json!({"remediationAction": "inform"})).await?;
    let [] = says(
        &w.hold(&acorn.name, "OlmBlocked", "").await?,
        "create one, or enforce the policy",
    )?;
    w.create_group().await?;
    w.until_policy(&acorn.name, "no hold", |policy| {
        policy["status"]["holds"].is_null()
    })
    .await?;

    w.delete(OPERATOR_GROUP, &w.ns, "").await?;
    w.hold(&acorn.name, "OlmBlocked", "no OperatorGroup")
        .await?;
    w.edit_policy(&acorn, json!({"remediationAction": "enforce"}))
        .await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn too_many_groups(w: World) -> Result<()> {
    w.create_group().await?;
    w.create(&objects::operator_group(&w.ns).named("second"))
        .await?;
    let acorn = wanted_acorn(&w, json!({})).await?;
    let hold = w.hold(&acorn.name, "OlmBlocked", "").await?;
    let [group] = says(
        &hold,
        "delete all but one, such as OperatorGroup {}; only the scope stated there is lost",
    )?;
    w.delete(OPERATOR_GROUP, &w.ns, &group).await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn forbidden_plan(w: World) -> Result<()> {
    let acorn = wanted_acorn(
        &w,
        json!({"operatorGroup": {"name": "scoped", "serviceAccountName": "installer"}}),
    )
    .await?;
    let hold = w.hold(&acorn.name, "OlmBlocked", "is forbidden").await?;
    let [] = says(
        &hold,
        "grant the right that OLM names to the user that it names; OLM then goes on",
    )?;
    let quoted: Vec<_> = hold.text("/message").split('"').collect();
    let (user, resource, group) = (quoted[1], quoted[3], quoted[5]);
    let resource = format!("--resource={resource}.{group}");
    w.kubectl(&[
        "create",
        "role",
        "installer",
        "-n",
        &w.ns,
        "--verb=create",
        &resource,
    ])
    .await?;
    w.kubectl(&[
        "create",
        "rolebinding",
        "installer",
        "-n",
        &w.ns,
        "--role=installer",
        "--user",
        user,
    ])
    .await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn not_upgradeable(w: World) -> Result<()> {
    let acorn = installed_acorn(&w).await?;
    let object = async |csv: &str, why: Option<&str>| {
        w.patch(
            CSV,
            &w.ns,
            csv,
            json!({"metadata": {"annotations": {objects::NOT_UPGRADEABLE: why}}}),
        )
        .await
    };
    object(&acorn.csv("1.0.0"), Some("a migration runs")).await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    let hold = w
        .hold(&acorn.name, "OlmBlocked", "a migration runs")
        .await?;
    let [csv] = says(
        &hold,
        "do what OperatorCondition {} asks for, or wait until it says True",
    )?;
    let [birch] = w.packages(["birch"]);
    w.publish([birch.bundle("1.0.0")]).await?;
    w.apply(&w.policy(&birch)).await?;
    w.hold(&birch.name, "OlmBlocked", &acorn.csv("1.1.0"))
        .await?;
    object(&csv, None).await?;
    ends_at(&w, &acorn, "1.1.0").await?;
    ends_at(&w, &birch, "1.0.0").await
}

pub async fn vanished(w: World) -> Result<()> {
    let acorn = installed_acorn(&w).await?;
    w.delete(CSV, &w.ns, &acorn.csv("1.0.0")).await?;
    let words = "delete Subscription {}, which an enforced policy creates afresh; what the policy does not state of it is \
                 lost, and the CRDs and their objects stay";
    let [name] = says(&w.hold(&acorn.name, "OlmBlocked", "").await?, words)?;
    w.delete(SUBSCRIPTION, &w.ns, &name).await?;
    ends_losing(&w, &acorn, "1.0.0", &[&name]).await
}

pub async fn unpack_failed(w: World) -> Result<()> {
    let acorn = installed_acorn(&w).await?;
    w.publish([acorn.bundle("1.1.0").defect(Defect::FailedUnpack)])
        .await?;
    let words = "see to it that the cluster can pull the bundle image; OLM tries again once the failed Job in the \
                 catalog's namespace is gone";
    let [] = says(&w.hold(&acorn.name, "OlmBlocked", "").await?, words)?;
    w.edit_catalog(|catalog| {
        catalog
            .bundles
            .iter_mut()
            .for_each(|bundle| bundle.defect = None)
    })
    .await?;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn catalog_down(w: World) -> Result<()> {
    w.olm()
        .publish(Catalog {
            health: Health::Unreachable,
            ..Catalog::new(&w.ns, "unused")
        })
        .await?;
    let acorn = wanted_acorn(&w, json!({})).await?;
    let words = "repair or delete CatalogSource {}/{}, even if no Subscription here uses it; deleting it ends all upgrades \
                 from it";
    let [namespace, name] = says(
        &w.hold(&acorn.name, "OlmBlocked", "cannot read").await?,
        words,
    )?;
    w.olm().publish(Catalog::new(&namespace, &name)).await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn nothing_in_the_catalog(w: World) -> Result<()> {
    let wrong = json!({"source": "nowhere", "channel": "stabel", "startingCSV": "acorn.v0"});
    let acorn = wanted_acorn(&w, json!({"subscription": wrong})).await?;
    for field in ["source", "channel", "startingCSV"] {
        let hold = w
            .hold(&acorn.name, "OlmBlocked", &format!("correct the {field}"))
            .await?;
        let [field, _] = says(
            &hold,
            "correct the {} of Subscription {}, in its policy if it has one",
        )?;
        let right = &w.policy(&acorn)["spec"]["subscription"][&field];
        w.edit_policy(&acorn, json!({"subscription": {field: right}}))
            .await?;
    }
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn cut_off(w: World) -> Result<()> {
    let acorn = installed_acorn(&w).await?;
    w.edit_policy(&acorn, json!({"remediationAction": "inform"}))
        .await?;
    w.until_policy(&acorn.name, "seen", |_| true).await?;
    w.delete(SUBSCRIPTION, &w.ns, &acorn.name).await?;
    w.create(&w.subscription(&acorn)).await?;
    let words = "an enforced policy for the package {} reconnects it within a minute; write one if there is none";
    let [package] = says(
        &w.hold(&acorn.name, "OlmBlocked", "belongs to no").await?,
        words,
    )?;
    w.apply(&w.policy(&Package::new(package))).await?;
    ends_losing(&w, &acorn, "1.0.0", &[&acorn.name]).await
}

pub async fn stray_csv(w: World) -> Result<()> {
    let acorn = installed_acorn(&w).await?;
    w.create(&objects::installed_csv(&w.ns, &acorn.bundle("0.9.0")))
        .await?;
    let hold = w.hold(&acorn.name, "OlmBlocked", "").await?;
    let [csv] = says(
        &hold,
        "delete ClusterServiceVersion {}; that version stops, and the CRDs and their objects stay",
    )?;
    w.delete(CSV, &w.ns, &csv).await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn dependency_two_steps_away(w: World) -> Result<()> {
    let ([acorn], birch) = (w.packages(["acorn"]), pinned_birch(&w).await?);
    w.publish([acorn.bundle("1.0.0").requires(&birch, ">=1.2.0")])
        .await?;
    w.apply(&w.policy(&acorn)).await?;
    let hold = w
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
    w.edit_policy(&birch, json!({"versionRange": "1.x"}))
        .await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn shared_api(w: World) -> Result<()> {
    let [acorn, rival] = w.packages(["acorn", "rival"]);
    let api =
        json!({"group": format!("{}.example.com", acorn.name), "kind": "Widget", "version": "v1"});
    w.prepare([
        acorn.bundle("1.0.0").with_api(),
        rival.bundle("1.0.0").property("olm.gvk", api),
    ])
    .await?;
    w.install(&w.policy(&acorn), &acorn, "1.0.0").await?;
    w.create(&w.subscription(&rival)).await?;
    let hold = w
        .hold(&acorn.name, "OlmBlocked", "would provide the API Widget")
        .await?;
    let words = "delete Subscription {}, after its policy if it has one; it has installed nothing, so nothing is lost";
    let [name] = says(&hold, words)?;
    w.delete(SUBSCRIPTION, &w.ns, &name).await?;
    ends_losing(&w, &acorn, "1.0.0", &[&rival.name]).await
}

pub async fn unknown_conflict(w: World) -> Result<()> {
    let [birch] = w.packages(["birch"]);
    w.olm().pause(&w.ns).await;
    w.prepare([
        birch.bundle("1.0.0"),
        birch.bundle("2.0.0").in_channel("two"),
    ])
    .await?;
    w.create(&w.subscription(&birch)).await?;
    w.create(
        &w.subscription(&birch)
            .named("second")
            .spec(json!({"channel": "two"})),
    )
    .await?;
    let acorn = wanted_acorn(&w, json!({})).await?;
    w.olm().resume(&w.ns).await;
    let hold = w
        .hold(&acorn.name, "OlmBlocked", "subscription second exists")
        .await?;
    let [] = says(
        &hold,
        "change the Subscriptions that OLM names so that they fit together",
    )?;
    w.patch(
        SUBSCRIPTION,
        &w.ns,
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
    w.until_policy(&acorn.name, "a plan", |policy| {
        is_unblocked(policy) && policy["status"]["pendingCSV"].is_string()
    })
    .await?;
    assert_eq!(deleted(&w, SUBSCRIPTION), [""; 0]);
    Ok(())
}
