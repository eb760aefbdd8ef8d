//! Holds on account of other policies, or for want of one.

use plangate_tests::*;

use super::{ends_at, finish_deleting, pin, upgrade_under};
use crate::{deleted, wait_out};

/// acorn waits for ivy, which this policy forbids.
async fn forbid_a_dependency(w: &World) -> Result<(Package, Value)> {
    let [acorn, ivy] = w.packages(["acorn", "ivy"]);
    w.prepare([
        acorn.bundle("1.0.0").requires(&ivy, ">=1.0.0"),
        ivy.bundle("1.0.0"),
    ])
    .await?;
    let veto = w.policy(&ivy).spec(
        json!({"complianceType": "mustnothave", "removalBehavior": {"operatorGroups": "Keep"}}),
    );
    w.apply(&veto).await?;
    w.apply(&w.policy(&acorn)).await?;
    Ok((acorn, veto))
}

pub async fn forbidden(w: World) -> Result<()> {
    let (acorn, _) = forbid_a_dependency(&w).await?;
    let hold = w.hold(&acorn.name, "Forbidden", "").await?;
    let [_, name] = says(
        &hold,
        "if it is wanted here after all, delete policy {}/{}; its veto ends two minutes later",
    )?;
    w.delete(POLICY, &w.ns, &name).await?;
    wait_out(&w.hold(&acorn.name, "PolicyRemoved", "").await?).await?;
    ends_at(&w, &acorn, "1.0.0").await
}

/// [`forbidden`] follows the other half of the remedy.
pub async fn policy_removed(w: World) -> Result<()> {
    let (acorn, veto) = forbid_a_dependency(&w).await?;
    w.hold(&acorn.name, "Forbidden", "").await?;
    w.delete(POLICY, &w.ns, veto.name()).await?;
    let [_] = says(
        &w.hold(&acorn.name, "PolicyRemoved", "").await?,
        "wait, or apply {} again",
    )?;
    w.apply(&veto.spec(json!({"complianceType": "musthave"})))
        .await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn provided_elsewhere(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0")]).await?;
    let global = World::new(w.site.clone(), &w.unique("global"), false).await?;
    global
        .install(
            &objects::policy(&global.ns, &acorn, &w.catalog()),
            &acorn,
            "1.0.0",
        )
        .await?;
    w.create(&w.subscription(&acorn)).await?;
    w.apply(&w.policy(&acorn)).await?;
    let hold = w.hold(&acorn.name, "ProvidedElsewhere", "").await?;
    let [name] = says(
        &hold,
        "delete Subscription {}; it has installed nothing, so nothing is lost",
    )?;
    w.delete(SUBSCRIPTION, &w.ns, &name).await?;
    let is_well = |policy: &Value| {
        policy["status"]["holds"].is_null() && policy["status"]["compliant"] == "Compliant"
    };
    w.until_policy(&acorn.name, "compliant", is_well).await?;
    assert_eq!(deleted(&global, CSV), [""; 0]);
    Ok(())
}

pub async fn overlapping_policies(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, pin).await?;
    w.apply(&w.policy(&acorn).named("second")).await?;
    let hold = w.hold(&acorn.name, "OverlappingPolicies", "").await?;
    w.move_pin(&acorn, &["1.1.0"]).await?;
    let [] = says(
        &hold,
        "set spec.remediationAction of all but one to inform; a pin among those lasts two more minutes",
    )?;
    w.patch(
        POLICY,
        &w.ns,
        "second",
        json!({"spec": {"remediationAction": "inform"}}),
    )
    .await?;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn invalid_policy(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, pin).await?;
    w.edit_policy(&acorn, json!({"versionRange": "1.y"}))
        .await?;
    let [policy] = says(
        &w.hold(&acorn.name, "InvalidPolicy", "versionRange").await?,
        "correct {}",
    )?;
    w.set_in(&policy, json!({"versionRange": "1.x"})).await?;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn unresolved_policy(w: World) -> Result<()> {
    let controller = w.start_controller(&[]).await?;
    let acorn = upgrade_under(&w, pin).await?;
    let _slow = controller
        .proxy()
        .inject(Fault::Hold, |to| to.resource == "configmaps");
    let looked_up = format!(r#"{{{{ fromConfigMap "{}" "settings" "package" }}}}"#, w.ns);
    let vague = json!({"complianceType": "mustnothave", "subscription": {"name": looked_up}});
    w.apply(&w.policy(&acorn).named("vague").spec(vague))
        .await?;
    w.move_pin(&acorn, &["1.1.0"]).await?;
    let hold = w.hold(&acorn.name, "UnresolvedPolicy", "").await?;
    let [policy] = says(&hold, "wait, or state the package and namespace in {}")?;
    w.set_in(
        &policy,
        json!({"subscription": {"name": "other", "namespace": w.ns}}),
    )
    .await?;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn not_governed(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let controller = w.start_controller(&[]).await?;
    let refusal = controller
        .proxy()
        .inject(Fault::Status(500), |to| to.is("patch", "subscriptions"));
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.create(&w.subscription(&acorn)).await?;
    w.apply(&w.policy(&acorn)).await?;
    let hold = w.hold(&acorn.name, "NotGoverned", "").await?;
    let [_, policy] = says(
        &hold,
        "plangate mends this by itself; if it stays, see the conditions of {}/{}",
    )?;
    let degraded = w
        .until_condition(&policy, "Degraded", "True", "PassFailed")
        .await?;
    ensure!(
        degraded
            .text("/message")
            .contains("cannot update Subscription"),
        "{degraded}"
    );
    drop(refusal);
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn policy_in_a_closing_namespace(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let policies = World::new(w.site.clone(), &w.unique("policies"), false).await?;
    w.prepare([acorn.bundle("1.0.0")]).await?;
    let policy = w
        .policy(&acorn)
        .spec(json!({"versionRange": "1.x"}))
        .with(json!({"metadata": {"namespace": policies.ns}}));
    w.install(&policy, &acorn, "1.0.0").await?;
    w.delete(NAMESPACE, "", &policies.ns).await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    let hold = policies.hold(&acorn.name, "PolicyRemoved", "").await?;
    let [namespace] = says(&hold, "wait until {} is gone, then apply the policy again")?;
    finish_deleting(&w, &namespace).await?;
    w.until("it to go", || async {
        Ok(w.find(NAMESPACE, "", &namespace).await?.is_none())
    })
    .await?;
    w.create_namespace(&namespace).await?;
    eventually("the policy to be accepted", || async {
        w.apply(&policy).await.map(|_| true)
    })
    .await?;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn paused(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, pin).await?;
    w.set_paused(&w.ns, true).await?;
    // Both causes are named.
    w.hold(&acorn.name, "VersionNotAllowed", "").await?;
    let hold = w.hold(&acorn.name, "Paused", "").await?;
    w.move_pin(&acorn, &["1.1.0"]).await?;
    let [key, namespace] = says(&hold, "remove the annotation {} from Namespace {}")?;
    w.patch(
        NAMESPACE,
        "",
        &namespace,
        json!({"metadata": {"annotations": {key: null}}}),
    )
    .await?;
    ends_at(&w, &acorn, "1.1.0").await
}

/// The held acorn shares its plan with birch, which has this Subscription and no policy. Returns
/// birch's hold.
async fn beside_a_pin(w: &World, mode: &str) -> Result<([Package; 2], Value)> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.create(&w.subscription(&birch)).await?;
    w.apply(&w.pinned(&acorn, &["1.0.0"])).await?;
    w.until_subscription(&acorn, "created", |_| true).await?;
    w.patch(
        SUBSCRIPTION,
        &w.ns,
        &birch.name,
        json!({"spec": {"installPlanApproval": mode}}),
    )
    .await?;
    let hold = w
        .hold(
            &acorn.name,
            "NoPolicy",
            if mode == "Automatic" {
                "AllowAutomatic"
            } else {
                ""
            },
        )
        .await?;
    Ok(([acorn, birch], hold))
}

pub async fn no_policy(w: World) -> Result<()> {
    let ([acorn, birch], hold) = beside_a_pin(&w, "Manual").await?;
    let [] = says(&hold, "write a policy for its package (see plangate adopt)")?;
    w.apply(&w.policy(&birch)).await?;
    ends_at(&w, &birch, "1.0.0").await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn automatic_neighbor(w: World) -> Result<()> {
    let ([acorn, birch], hold) = beside_a_pin(&w, "Automatic").await?;
    let [line] = says(
        &hold,
        "write a policy for its package (see plangate adopt), or set {} in a policy for this namespace",
    )?;
    w.edit_policy(&acorn, parse_yaml(&line)?.remove(0)).await?;
    ends_at(&w, &birch, "1.0.0").await?;
    ends_at(&w, &acorn, "1.0.0").await
}

/// Applies a policy for acorn, which requires birch.
async fn with_a_dependency(w: &World, spec: Value) -> Result<[Package; 2]> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    w.apply(&w.pinned(&acorn, &["1.0.0"]).spec(spec)).await?;
    Ok([acorn, birch])
}

const SET_DEPENDENCIES: &str = "write a policy for it, or set spec.dependencies of {} to {}";

async fn set_dependencies_as_told(w: &World, parent: &Package, words: &str) -> Result<()> {
    let [policy, value] = says(
        &w.hold(&parent.name, "DependencyNotAllowed", words).await?,
        SET_DEPENDENCIES,
    )?;
    w.set_in(&policy, json!({"dependencies": value})).await
}

pub async fn dependency_refused(w: World) -> Result<()> {
    let [acorn, _] = with_a_dependency(&w, json!({"dependencies": "None"})).await?;
    set_dependencies_as_told(&w, &acorn, "").await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn its_upgrade_refused(w: World) -> Result<()> {
    let [acorn, birch] = with_a_dependency(&w, json!({})).await?;
    ends_at(&w, &acorn, "1.0.0").await?;
    w.edit_policy(&acorn, json!({"dependencies": "None"}))
        .await?;
    w.publish([birch.bundle("1.1.0")]).await?;
    set_dependencies_as_told(&w, &acorn, "dependencies: None").await?;
    ends_at(&w, &birch, "1.1.0").await
}

pub async fn dependency_not_followed(w: World) -> Result<()> {
    let [acorn, birch] = with_a_dependency(&w, json!({})).await?;
    ends_at(&w, &acorn, "1.0.0").await?;
    w.publish([birch.bundle("1.1.0")]).await?;
    set_dependencies_as_told(&w, &acorn, "not itself upgraded").await?;
    ends_at(&w, &birch, "1.1.0").await?;

    w.edit_policy(&acorn, json!({"dependencies": null})).await?;
    w.publish([birch.bundle("1.2.0")]).await?;
    let [_, _] = says(
        &w.hold(&acorn.name, "DependencyNotAllowed", "1.2.0").await?,
        SET_DEPENDENCIES,
    )?;
    w.apply(&w.policy(&birch)).await?;
    ends_at(&w, &birch, "1.2.0").await
}

pub async fn parent_held(w: World) -> Result<()> {
    let [acorn, birch] = with_a_dependency(&w, json!({"versions": ["nothing-yet"]})).await?;
    let [parent] = says(
        &w.hold(&acorn.name, "DependencyNotAllowed", "").await?,
        "follow the remedy for {}",
    )?;
    let hold = w.held(&acorn.name, &parent, "VersionNotAllowed").await?;
    let [csv, policy, _] = says(
        &hold,
        "add {} to spec.versions of {}, or let its spec.versionRange include {}",
    )?;
    w.allow_in(&policy, &csv).await?;
    ends_at(&w, &birch, "1.0.0").await
}

pub async fn once_claimed(w: World) -> Result<()> {
    let [acorn, birch] = with_a_dependency(&w, json!({"dependencies": "Follow"})).await?;
    w.installed(&birch, "1.0.0").await?;
    w.apply(&w.pinned(&birch, &["1.0.0"])).await?;
    w.until_subscription(&birch, "claimed", |s| {
        s.annotation("plangate/original-approval").is_some()
    })
    .await?;
    w.publish([birch.bundle("1.1.0")]).await?;
    w.delete(POLICY, &w.ns, &birch.name).await?;
    let hold = w
        .hold(&acorn.name, "NoPolicy", "original-approval from")
        .await?;
    let words = "write a policy for it, or hand it back to its parent: remove the annotation {} from Subscription {}";
    let [key, subscription] = says(&hold, words)?;
    w.patch(
        SUBSCRIPTION,
        &w.ns,
        &subscription,
        json!({"metadata": {"annotations": {key: null}}}),
    )
    .await?;
    ends_at(&w, &birch, "1.1.0").await
}

pub async fn not_a_part(w: World) -> Result<()> {
    let [suite, part] = w.packages(["suite", "part"]);
    w.prepare([suite.bundle("1.0.0"), part.bundle("1.0.0")])
        .await?;
    w.install(&w.pinned(&suite, &["1.0.0"]), &suite, "1.0.0")
        .await?;
    let owner = objects::owner_reference(&w.get(SUBSCRIPTION, &w.ns, &suite.name).await?);
    w.create(
        &w.subscription(&part)
            .with(json!({"metadata": {"ownerReferences": [owner]}})),
    )
    .await?;
    let hold = w.hold(&suite.name, "DependencyNotAllowed", "").await?;
    let [line, policy] = says(
        &hold,
        "if that operator installs it, add {} to the spec of {}",
    )?;
    w.set_in(&policy, parse_yaml(&line)?.remove(0)).await?;
    ends_at(&w, &part, "1.0.0").await
}
