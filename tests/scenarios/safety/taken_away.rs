//! Taking a policy away never releases its operator.

use std::time::{Duration, Instant};

use plangate_tests::*;

use crate::{between, forbidding, install_with_dependency, mode};

pub fn namespaced() -> Vec<Scenario> {
    let mut all = scenarios![
        a_veto_without_a_subscription_outlives_its_policy_by_two_minutes_even_unseen,
        a_forbidden_dependency_of_automatic_operators_is_never_installed_and_they_get_their_mode_back,
        a_redelivered_veto_is_never_lifted,
    ];
    for (name, way) in [
        ("deleted", Way::Deleted),
        ("aimed_elsewhere", Way::Aimed),
        ("turned_inform", Way::Inform),
    ] {
        let name = format!(
            "a_pinned_dependency_whose_policy_is_{name}_stays_held_until_it_is_handed_back"
        );
        all.push(Scenario::new(name, move |ctx| stays_held(ctx, way)));
    }
    all
}

pub fn shared() -> Vec<Scenario> {
    scenarios![a_policy_in_a_namespace_that_is_being_deleted_grants_nothing]
}

#[derive(Clone, Copy)]
enum Way {
    Deleted,
    Aimed,
    Inform,
}

async fn stays_held(ctx: TestContext, way: Way) -> Result<()> {
    let packages = ctx.packages(["acorn", "birch"]);
    let ([acorn, birch], upgrade) = (&packages, packages[1].csv("1.1.0"));
    let first = ctx.start_controller(&[]).await?;
    install_with_dependency(&ctx, &packages, json!({"dependencies": "Follow"})).await?;
    ctx.apply(&ctx.pinned(birch, &["1.0.0"])).await?;
    ctx.until_subscription(birch, "Manual", |s| mode(s) == "Manual")
        .await?;
    ctx.publish([birch.bundle("1.1.0")]).await?;
    ctx.held(&birch.name, &upgrade, "VersionNotAllowed").await?;
    match way {
        Way::Deleted => ctx.delete(POLICY, &ctx.ns, &birch.name).await?,
        Way::Aimed => drop(
            ctx.edit_policy(
                birch,
                json!({"subscription": {"name": "other", "source": null}}),
            )
            .await?,
        ),
        Way::Inform => drop(
            ctx.edit_policy(birch, json!({"remediationAction": "inform"}))
                .await?,
        ),
    }
    ctx.never_released(&[&upgrade]).await?;
    ctx.held(&acorn.name, &upgrade, "NoPolicy").await?;

    first.kill();
    ctx.edit_policy(acorn, json!({"severity": "low"})).await?;
    ctx.start_controller(&[]).await?;
    let hold = ctx.held(&acorn.name, &upgrade, "NoPolicy").await?;
    ctx.never_released(&[&upgrade]).await?;

    let remedy = hold.text("/remedy");
    let subscription = remedy.rsplit(' ').next().unwrap_or_default();
    for key in between(remedy, "remove the annotation ", " from Subscription")?.split(" and ") {
        ctx.patch(
            SUBSCRIPTION,
            &ctx.ns,
            subscription,
            json!({"metadata": {"annotations": {key: null}}}),
        )
        .await?;
    }
    ctx.installed(birch, "1.1.0").await
}

/// acorn waits for birch, which is forbidden and has no Subscription.
async fn forbid_a_dependency(ctx: &TestContext) -> Result<[Package; 2]> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    ctx.apply(&forbidding(ctx, &birch)).await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    ctx.held(&acorn.name, &birch.csv("1.0.0"), "Forbidden")
        .await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    Ok([acorn, birch])
}

const TWO_MINUTES: Duration = Duration::from_secs(120);

/// Waits for most of a veto's afterlife, so that the wait for its end needs no more than the usual
/// patience.
async fn almost_two_minutes_after(removed: Instant) {
    tokio::time::sleep_until((removed + TWO_MINUTES - Duration::from_secs(5)).into()).await;
}

async fn a_veto_without_a_subscription_outlives_its_policy_by_two_minutes_even_unseen(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = forbid_a_dependency(&ctx).await?;
    ctx.controller().kill();
    let removed = Instant::now();
    ctx.delete(POLICY, &ctx.ns, &birch.name).await?;
    ctx.start_controller(&[]).await?;
    ctx.never_released(&[&birch.csv("1.0.0")]).await?;
    let hold = ctx
        .held(&acorn.name, &birch.csv("1.0.0"), "PolicyRemoved")
        .await?;
    ensure!(
        hold.text("/message").contains(&birch.name) && hold["until"].is_string(),
        "{hold}"
    );
    almost_two_minutes_after(removed).await;
    ctx.installed(&birch, "1.0.0").await?;
    let approval = ctx
        .changes(PLAN)
        .into_iter()
        .find(|change| change.object["spec"]["approved"] == true);
    ensure!(approval.context("no approval")?.at - removed >= TWO_MINUTES);
    ctx.until_subscription(&acorn, "without the record", |s| {
        s.annotation("plangate/vetoes").is_none()
    })
    .await
    .map(drop)
}

async fn a_redelivered_veto_is_never_lifted(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = forbid_a_dependency(&ctx).await?;
    ctx.delete(POLICY, &ctx.ns, "").await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    ctx.never_released(&[&birch.csv("1.0.0")]).await?;
    ctx.held(&acorn.name, &birch.csv("1.0.0"), "PolicyRemoved")
        .await?;
    ctx.apply(&forbidding(&ctx, &birch)).await?;
    ctx.held(&acorn.name, &birch.csv("1.0.0"), "Forbidden")
        .await?;
    ctx.never_released(&[&birch.csv("1.0.0")]).await
}

async fn a_forbidden_dependency_of_automatic_operators_is_never_installed_and_they_get_their_mode_back(
    ctx: TestContext,
) -> Result<()> {
    let [hazel, fig, gum, ivy] = ctx.packages(["hazel", "fig", "gum", "ivy"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare([&hazel, &fig, &gum, &ivy].map(|package| package.bundle("1.0.0")))
        .await?;
    ctx.install_by_hand(&hazel).await?;
    ctx.install_by_hand(&fig).await?;
    ctx.apply(&forbidding(&ctx, &ivy)).await?;
    ctx.until_condition(&ivy.name, "Compliant", "True", "Compliant")
        .await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    ctx.publish([
        hazel.bundle("1.1.0"),
        hazel.bundle("1.2.0").requires(&ivy, ">=1.0.0"),
    ])
    .await?;
    ctx.until("1.1.0", || async {
        Ok(ctx.ever_released().await?.contains(&hazel.csv("1.1.0")))
    })
    .await?;
    ctx.never_released(&[&ivy.csv("1.0.0")]).await?;
    ctx.held(&ivy.name, &ivy.csv("1.0.0"), "Forbidden").await?;
    // It shares a plan with the held ones, and needs a dependency of its own.
    ctx.publish([fig.bundle("1.1.0").requires(&gum, ">=1.0.0")])
        .await?;
    ctx.installed(&fig, "1.1.0").await?;
    ctx.installed(&gum, "1.0.0").await?;
    ctx.never_released(&[&ivy.csv("1.0.0"), &hazel.csv("1.2.0")])
        .await?;

    let removed = Instant::now();
    ctx.delete(POLICY, &ctx.ns, &ivy.name).await?;
    almost_two_minutes_after(removed).await;
    for package in [&hazel, &fig, &gum] {
        let is_as_before = |s: &Value| {
            mode(s) == "Automatic"
                && ["plangate/manual-for", "plangate/vetoes"]
                    .iter()
                    .all(|k| s.annotation(k).is_none())
        };
        ctx.until_subscription(package, "as it was", is_as_before)
            .await?;
    }
    // OLM would have approved that plan by itself, so nobody is left to be asked.
    ctx.installed(&hazel, "1.2.0").await
}

async fn a_policy_in_a_namespace_that_is_being_deleted_grants_nothing(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let policies = TestContext::new(ctx.env.clone(), &ctx.unique("policies"), false).await?;
    ctx.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    let pinned = |versions| {
        ctx.pinned(&acorn, versions)
            .with(json!({"metadata": {"namespace": policies.ns}}))
    };
    ctx.install(&pinned(&["1.0.0"]), &acorn, "1.0.0").await?;
    policies
        .held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ctx.delete(NAMESPACE, "", &policies.ns).await?;
    ctx.apply(&pinned(&["1.0.0", "1.1.0"])).await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    let hold = policies
        .held(&acorn.name, &acorn.csv("1.1.0"), "PolicyRemoved")
        .await?;
    ensure!(
        hold.text("/message")
            .contains(&format!("{} is being deleted", policies.ns)),
        "{hold}"
    );

    // Nothing finishes a namespace's deletion here, so the test does.
    ctx.delete(POLICY, &policies.ns, "").await?;
    let emptied = ctx
        .get(NAMESPACE, "", &policies.ns)
        .await?
        .spec(json!({"finalizers": []}));
    ctx.call(
        "PUT",
        &format!("{}/finalize", NAMESPACE.path("", &policies.ns)),
        &emptied,
    )
    .await?;
    ctx.until("it to go", || async {
        Ok(ctx.find(NAMESPACE, "", &policies.ns).await?.is_none())
    })
    .await?;
    ctx.create_namespace(&policies.ns).await?;
    eventually("the policy to be accepted", || async {
        ctx.apply(&pinned(&["1.1.0"])).await.map(|_| true)
    })
    .await?;
    ctx.installed(&acorn, "1.1.0").await
}
