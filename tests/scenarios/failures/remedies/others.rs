//! Holds on account of other policies, or for want of one.

use plangate_tests::*;

use super::{ends_at, finish_deleting, pin, upgrade_under};
use crate::{deleted, wait_out};

/// acorn waits for ivy, which this policy forbids.
async fn forbid_a_dependency(ctx: &TestContext) -> Result<(Package, Value)> {
    let [acorn, ivy] = ctx.packages(["acorn", "ivy"]);
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&ivy, ">=1.0.0"),
        ivy.bundle("1.0.0"),
    ])
    .await?;
    let veto = ctx.policy(&ivy).spec(
        json!({"complianceType": "mustnothave", "removalBehavior": {"operatorGroups": "Keep"}}),
    );
    ctx.apply(&veto).await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    Ok((acorn, veto))
}

pub async fn forbidden(ctx: TestContext) -> Result<()> {
    let (acorn, _) = forbid_a_dependency(&ctx).await?;
    let hold = ctx.hold(&acorn.name, "Forbidden", "").await?;
    let [_, name] = says(
        &hold,
        "if it is wanted here after all, delete policy {}/{}; its veto ends two minutes later",
    )?;
    ctx.delete(POLICY, &ctx.ns, &name).await?;
    wait_out(&ctx.hold(&acorn.name, "PolicyRemoved", "").await?).await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

/// [`forbidden`] follows the other half of the remedy.
pub async fn policy_removed(ctx: TestContext) -> Result<()> {
    let (acorn, veto) = forbid_a_dependency(&ctx).await?;
    ctx.hold(&acorn.name, "Forbidden", "").await?;
    ctx.delete(POLICY, &ctx.ns, veto.name()).await?;
    let [_] = says(
        &ctx.hold(&acorn.name, "PolicyRemoved", "").await?,
        "wait, or apply {} again",
    )?;
    ctx.apply(&veto.spec(json!({"complianceType": "musthave"})))
        .await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn provided_elsewhere(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    let global = TestContext::new(ctx.env.clone(), &ctx.unique("global"), false).await?;
    global
        .install(
            &objects::policy(&global.ns, &acorn, &ctx.catalog()),
            &acorn,
            "1.0.0",
        )
        .await?;
    ctx.create(&ctx.subscription(&acorn)).await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    let hold = ctx.hold(&acorn.name, "ProvidedElsewhere", "").await?;
    let [name] = says(
        &hold,
        "delete Subscription {}; it has installed nothing, so nothing is lost",
    )?;
    ctx.delete(SUBSCRIPTION, &ctx.ns, &name).await?;
    let is_well = |policy: &Value| {
        policy["status"]["holds"].is_null() && policy["status"]["compliant"] == "Compliant"
    };
    ctx.until_policy(&acorn.name, "compliant", is_well).await?;
    assert_eq!(deleted(&global, CSV), [""; 0]);
    Ok(())
}

pub async fn overlapping_policies(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, pin).await?;
    ctx.apply(&ctx.policy(&acorn).named("second")).await?;
    let hold = ctx.hold(&acorn.name, "OverlappingPolicies", "").await?;
    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    let [] = says(
        &hold,
        "set spec.remediationAction of all but one to inform; a pin among those lasts two more minutes",
    )?;
    ctx.patch(
        POLICY,
        &ctx.ns,
        "second",
        json!({"spec": {"remediationAction": "inform"}}),
    )
    .await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn invalid_policy(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, pin).await?;
    ctx.edit_policy(&acorn, json!({"versionRange": "1.y"}))
        .await?;
    let [policy] = says(
        &ctx.hold(&acorn.name, "InvalidPolicy", "versionRange")
            .await?,
        "correct {}",
    )?;
    ctx.set_in(&policy, json!({"versionRange": "1.x"})).await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn unresolved_policy(ctx: TestContext) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let acorn = upgrade_under(&ctx, pin).await?;
    let _slow = controller
        .proxy()
        .inject(Fault::Hold, |to| to.is("list", "configmaps"));
    let looked_up = format!(
        r#"{{{{ fromConfigMap "{}" "settings" "package" }}}}"#,
        ctx.ns
    );
    let vague = json!({"complianceType": "mustnothave", "subscription": {"name": looked_up}});
    ctx.apply(&ctx.policy(&acorn).named("vague").spec(vague))
        .await?;
    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    let hold = ctx.hold(&acorn.name, "UnresolvedPolicy", "").await?;
    let [policy] = says(&hold, "wait, or state the package and namespace in {}")?;
    ctx.set_in(
        &policy,
        json!({"subscription": {"name": "other", "namespace": ctx.ns}}),
    )
    .await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn not_governed(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let controller = ctx.start_controller(&[]).await?;
    let refusal = controller
        .proxy()
        .inject(Fault::Status(500), |to| to.is("patch", "subscriptions"));
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.create(&ctx.subscription(&acorn)).await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    let hold = ctx.hold(&acorn.name, "NotGoverned", "").await?;
    let [_, policy] = says(
        &hold,
        "plangate mends this by itself; if it stays, see the conditions of {}/{}",
    )?;
    let degraded = ctx
        .until_condition(&policy, "Degraded", "True", "PassFailed")
        .await?;
    ensure!(
        degraded
            .text("/message")
            .contains("cannot update Subscription"),
        "{degraded}"
    );
    drop(refusal);
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn policy_in_a_closing_namespace(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let policies = TestContext::new(ctx.env.clone(), &ctx.unique("policies"), false).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    let policy = ctx
        .policy(&acorn)
        .spec(json!({"versionRange": "1.x"}))
        .with(json!({"metadata": {"namespace": policies.ns}}));
    ctx.install(&policy, &acorn, "1.0.0").await?;
    ctx.delete(NAMESPACE, "", &policies.ns).await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let hold = policies.hold(&acorn.name, "PolicyRemoved", "").await?;
    let [namespace] = says(&hold, "wait until {} is gone, then apply the policy again")?;
    finish_deleting(&ctx, &namespace).await?;
    ctx.until("it to go", || async {
        Ok(ctx.find(NAMESPACE, "", &namespace).await?.is_none())
    })
    .await?;
    ctx.create_namespace(&namespace).await?;
    eventually("the policy to be accepted", || async {
        ctx.apply(&policy).await.map(|_| true)
    })
    .await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn paused(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, pin).await?;
    ctx.set_paused(&ctx.ns, true).await?;
    // Both causes are named.
    ctx.hold(&acorn.name, "VersionNotAllowed", "").await?;
    let hold = ctx.hold(&acorn.name, "Paused", "").await?;
    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    let [key, namespace] = says(&hold, "remove the annotation {} from Namespace {}")?;
    ctx.patch(
        NAMESPACE,
        "",
        &namespace,
        json!({"metadata": {"annotations": {key: null}}}),
    )
    .await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

/// The held acorn shares its plan with birch, which has this Subscription and no policy. Returns
/// birch's hold.
async fn beside_a_pin(ctx: &TestContext, mode: &str) -> Result<([Package; 2], Value)> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.create(&ctx.subscription(&birch)).await?;
    ctx.apply(&ctx.pinned(&acorn, &["1.0.0"])).await?;
    ctx.until_subscription(&acorn, "created", |_| true).await?;
    ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        &birch.name,
        json!({"spec": {"installPlanApproval": mode}}),
    )
    .await?;
    let hold = ctx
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

pub async fn no_policy(ctx: TestContext) -> Result<()> {
    let ([acorn, birch], hold) = beside_a_pin(&ctx, "Manual").await?;
    let [] = says(&hold, "write a policy for its package (see plangate adopt)")?;
    ctx.apply(&ctx.policy(&birch)).await?;
    ends_at(&ctx, &birch, "1.0.0").await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn automatic_neighbor(ctx: TestContext) -> Result<()> {
    let ([acorn, birch], hold) = beside_a_pin(&ctx, "Automatic").await?;
    let [line] = says(
        &hold,
        "write a policy for its package (see plangate adopt), or set {} in a policy for this namespace",
    )?;
    ctx.edit_policy(&acorn, parse_yaml(&line)?.remove(0))
        .await?;
    ends_at(&ctx, &birch, "1.0.0").await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

/// Applies a policy for acorn, which requires birch.
async fn with_a_dependency(ctx: &TestContext, spec: Value) -> Result<[Package; 2]> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    ctx.apply(&ctx.pinned(&acorn, &["1.0.0"]).spec(spec))
        .await?;
    Ok([acorn, birch])
}

const SET_DEPENDENCIES: &str = "write a policy for it, or set spec.dependencies of {} to {}";

async fn set_dependencies_as_told(ctx: &TestContext, parent: &Package, words: &str) -> Result<()> {
    let [policy, value] = says(
        &ctx.hold(&parent.name, "DependencyNotAllowed", words)
            .await?,
        SET_DEPENDENCIES,
    )?;
    ctx.set_in(&policy, json!({"dependencies": value})).await
}

pub async fn dependency_refused(ctx: TestContext) -> Result<()> {
    let [acorn, _] = with_a_dependency(&ctx, json!({"dependencies": "None"})).await?;
    set_dependencies_as_told(&ctx, &acorn, "").await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn its_upgrade_refused(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = with_a_dependency(&ctx, json!({})).await?;
    ends_at(&ctx, &acorn, "1.0.0").await?;
    ctx.edit_policy(&acorn, json!({"dependencies": "None"}))
        .await?;
    ctx.publish([birch.bundle("1.1.0")]).await?;
    set_dependencies_as_told(&ctx, &acorn, "dependencies: None").await?;
    ends_at(&ctx, &birch, "1.1.0").await
}

pub async fn dependency_not_followed(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = with_a_dependency(&ctx, json!({})).await?;
    ends_at(&ctx, &acorn, "1.0.0").await?;
    ctx.publish([birch.bundle("1.1.0")]).await?;
    set_dependencies_as_told(&ctx, &acorn, "not itself upgraded").await?;
    ends_at(&ctx, &birch, "1.1.0").await?;

    ctx.edit_policy(&acorn, json!({"dependencies": null}))
        .await?;
    ctx.publish([birch.bundle("1.2.0")]).await?;
    let [_, _] = says(
        &ctx.hold(&acorn.name, "DependencyNotAllowed", "1.2.0")
            .await?,
        SET_DEPENDENCIES,
    )?;
    ctx.apply(&ctx.policy(&birch)).await?;
    ends_at(&ctx, &birch, "1.2.0").await
}

pub async fn parent_held(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = with_a_dependency(&ctx, json!({"versions": ["nothing-yet"]})).await?;
    let [parent] = says(
        &ctx.hold(&acorn.name, "DependencyNotAllowed", "").await?,
        "follow the remedy for {}",
    )?;
    let hold = ctx.held(&acorn.name, &parent, "VersionNotAllowed").await?;
    let [csv, policy, _] = says(
        &hold,
        "add {} to spec.versions of {}, or let its spec.versionRange include {}",
    )?;
    ctx.allow_in(&policy, &csv).await?;
    ends_at(&ctx, &birch, "1.0.0").await
}

pub async fn once_claimed(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = with_a_dependency(&ctx, json!({"dependencies": "Follow"})).await?;
    ctx.installed(&birch, "1.0.0").await?;
    ctx.apply(&ctx.pinned(&birch, &["1.0.0"])).await?;
    ctx.until_subscription(&birch, "claimed", |s| {
        s.annotation("plangate/original-approval").is_some()
    })
    .await?;
    ctx.publish([birch.bundle("1.1.0")]).await?;
    ctx.delete(POLICY, &ctx.ns, &birch.name).await?;
    let hold = ctx
        .hold(&acorn.name, "NoPolicy", "original-approval from")
        .await?;
    let words = "write a policy for it, or hand it back to its parent: remove the annotation {} from Subscription {}";
    let [key, subscription] = says(&hold, words)?;
    ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        &subscription,
        json!({"metadata": {"annotations": {key: null}}}),
    )
    .await?;
    ends_at(&ctx, &birch, "1.1.0").await
}

pub async fn not_a_part(ctx: TestContext) -> Result<()> {
    let [suite, part] = ctx.packages(["suite", "part"]);
    ctx.prepare([suite.bundle("1.0.0"), part.bundle("1.0.0")])
        .await?;
    ctx.install(&ctx.pinned(&suite, &["1.0.0"]), &suite, "1.0.0")
        .await?;
    let owner = objects::owner_reference(&ctx.get(SUBSCRIPTION, &ctx.ns, &suite.name).await?);
    ctx.create(
        &ctx.subscription(&part)
            .with(json!({"metadata": {"ownerReferences": [owner]}})),
    )
    .await?;
    let hold = ctx.hold(&suite.name, "DependencyNotAllowed", "").await?;
    let [line, policy] = says(
        &hold,
        "if that operator installs it, add {} to the spec of {}",
    )?;
    ctx.set_in(&policy, parse_yaml(&line)?.remove(0)).await?;
    ends_at(&ctx, &part, "1.0.0").await
}
