//! Taking a policy away never releases its operator.

use std::time::{Duration, Instant};

use plangate_tests::*;

use crate::{between, forbidding, install_with_dependency, mode};

pub fn confined() -> Vec<Scenario> {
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
        all.push(Scenario::new(name, move |w| stays_held(w, way)));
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

async fn stays_held(w: World, way: Way) -> Result<()> {
    let packages = w.packages(["acorn", "birch"]);
    let ([acorn, birch], upgrade) = (&packages, packages[1].csv("1.1.0"));
    let first = w.start_controller(&[]).await?;
    install_with_dependency(&w, &packages, json!({"dependencies": "Follow"})).await?;
    w.apply(&w.pinned(birch, &["1.0.0"])).await?;
    w.until_subscription(birch, "Manual", |s| mode(s) == "Manual")
        .await?;
    w.publish([birch.bundle("1.1.0")]).await?;
    w.held(&birch.name, &upgrade, "VersionNotAllowed").await?;
    match way {
        Way::Deleted => w.delete(POLICY, &w.ns, &birch.name).await?,
        Way::Aimed => drop(
            w.edit_policy(
                birch,
                json!({"subscription": {"name": "other", "source": null}}),
            )
            .await?,
        ),
        Way::Inform => drop(
            w.edit_policy(birch, json!({"remediationAction": "inform"}))
                .await?,
        ),
    }
    w.never_released(&[&upgrade]).await?;
    w.held(&acorn.name, &upgrade, "NoPolicy").await?;

    first.kill();
    w.edit_policy(acorn, json!({"severity": "low"})).await?;
    w.start_controller(&[]).await?;
    let hold = w.held(&acorn.name, &upgrade, "NoPolicy").await?;
    w.never_released(&[&upgrade]).await?;

    let remedy = hold.text("/remedy");
    let subscription = remedy.rsplit(' ').next().unwrap_or_default();
    for key in between(remedy, "remove the annotation ", " from Subscription")?.split(" and ") {
        w.patch(
            SUBSCRIPTION,
            &w.ns,
            subscription,
            json!({"metadata": {"annotations": {key: null}}}),
        )
        .await?;
    }
    w.installed(birch, "1.1.0").await
}

/// acorn waits for birch, which is forbidden and has no Subscription.
async fn forbid_a_dependency(w: &World) -> Result<[Package; 2]> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.start_controller(&[]).await?;
    w.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    w.apply(&forbidding(w, &birch)).await?;
    w.apply(&w.policy(&acorn)).await?;
    w.held(&acorn.name, &birch.csv("1.0.0"), "Forbidden")
        .await?;
    w.quiet(Duration::from_secs(1)).await?;
    Ok([acorn, birch])
}

const TWO_MINUTES: Duration = Duration::from_secs(120);

/// Waits for most of a veto's afterlife, so that the wait for its end needs no more than the usual
/// patience.
async fn almost_two_minutes_after(removed: Instant) {
    tokio::time::sleep_until((removed + TWO_MINUTES - Duration::from_secs(5)).into()).await;
}

async fn a_veto_without_a_subscription_outlives_its_policy_by_two_minutes_even_unseen(
    w: World,
) -> Result<()> {
    let [acorn, birch] = forbid_a_dependency(&w).await?;
    w.controller().kill();
    let removed = Instant::now();
    w.delete(POLICY, &w.ns, &birch.name).await?;
    w.start_controller(&[]).await?;
    w.never_released(&[&birch.csv("1.0.0")]).await?;
    let hold = w
        .held(&acorn.name, &birch.csv("1.0.0"), "PolicyRemoved")
        .await?;
    ensure!(
        hold.text("/message").contains(&birch.name) && hold["until"].is_string(),
        "{hold}"
    );
    almost_two_minutes_after(removed).await;
    w.installed(&birch, "1.0.0").await?;
    let approval = w
        .changes(PLAN)
        .into_iter()
        .find(|change| change.object["spec"]["approved"] == true);
    ensure!(approval.context("no approval")?.at - removed >= TWO_MINUTES);
    w.until_subscription(&acorn, "without the record", |s| {
        s.annotation("plangate/vetoes").is_none()
    })
    .await
    .map(drop)
}

async fn a_redelivered_veto_is_never_lifted(w: World) -> Result<()> {
    let [acorn, birch] = forbid_a_dependency(&w).await?;
    w.delete(POLICY, &w.ns, "").await?;
    w.apply(&w.policy(&acorn)).await?;
    w.never_released(&[&birch.csv("1.0.0")]).await?;
    w.held(&acorn.name, &birch.csv("1.0.0"), "PolicyRemoved")
        .await?;
    w.apply(&forbidding(&w, &birch)).await?;
    w.held(&acorn.name, &birch.csv("1.0.0"), "Forbidden")
        .await?;
    w.never_released(&[&birch.csv("1.0.0")]).await
}

async fn a_forbidden_dependency_of_automatic_operators_is_never_installed_and_they_get_their_mode_back(
    w: World,
) -> Result<()> {
    let [hazel, fig, gum, ivy] = w.packages(["hazel", "fig", "gum", "ivy"]);
    w.start_controller(&[]).await?;
    w.prepare([&hazel, &fig, &gum, &ivy].map(|package| package.bundle("1.0.0")))
        .await?;
    w.install_by_hand(&hazel).await?;
    w.install_by_hand(&fig).await?;
    w.apply(&forbidding(&w, &ivy)).await?;
    w.until_condition(&ivy.name, "Compliant", "True", "Compliant")
        .await?;
    w.quiet(Duration::from_secs(1)).await?;
    w.publish([
        hazel.bundle("1.1.0"),
        hazel.bundle("1.2.0").requires(&ivy, ">=1.0.0"),
    ])
    .await?;
    w.until("1.1.0", || async {
        Ok(w.ever_released().await?.contains(&hazel.csv("1.1.0")))
    })
    .await?;
    w.never_released(&[&ivy.csv("1.0.0")]).await?;
    w.held(&ivy.name, &ivy.csv("1.0.0"), "Forbidden").await?;
    // It shares a plan with the held ones, and needs a dependency of its own.
    w.publish([fig.bundle("1.1.0").requires(&gum, ">=1.0.0")])
        .await?;
    w.installed(&fig, "1.1.0").await?;
    w.installed(&gum, "1.0.0").await?;
    w.never_released(&[&ivy.csv("1.0.0"), &hazel.csv("1.2.0")])
        .await?;

    let removed = Instant::now();
    w.delete(POLICY, &w.ns, &ivy.name).await?;
    almost_two_minutes_after(removed).await;
    for package in [&hazel, &fig, &gum] {
        let is_as_before = |s: &Value| {
            mode(s) == "Automatic"
                && ["plangate/manual-for", "plangate/vetoes"]
                    .iter()
                    .all(|k| s.annotation(k).is_none())
        };
        w.until_subscription(package, "as it was", is_as_before)
            .await?;
    }
    // OLM would have approved that plan by itself, so nobody is left to be asked.
    w.installed(&hazel, "1.2.0").await
}

async fn a_policy_in_a_namespace_that_is_being_deleted_grants_nothing(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let policies = World::new(w.site.clone(), &w.unique("policies"), false).await?;
    w.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    let pinned = |versions| {
        w.pinned(&acorn, versions)
            .with(json!({"metadata": {"namespace": policies.ns}}))
    };
    w.install(&pinned(&["1.0.0"]), &acorn, "1.0.0").await?;
    policies
        .held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    w.delete(NAMESPACE, "", &policies.ns).await?;
    w.apply(&pinned(&["1.0.0", "1.1.0"])).await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await?;
    let hold = policies
        .held(&acorn.name, &acorn.csv("1.1.0"), "PolicyRemoved")
        .await?;
    ensure!(
        hold.text("/message")
            .contains(&format!("{} is being deleted", policies.ns)),
        "{hold}"
    );

    // Nothing finishes a namespace's deletion here, so the test does.
    w.delete(POLICY, &policies.ns, "").await?;
    let emptied = w
        .get(NAMESPACE, "", &policies.ns)
        .await?
        .spec(json!({"finalizers": []}));
    w.call(
        "PUT",
        &format!("{}/finalize", NAMESPACE.path("", &policies.ns)),
        &emptied,
    )
    .await?;
    w.until("it to go", || async {
        Ok(w.find(NAMESPACE, "", &policies.ns).await?.is_none())
    })
    .await?;
    w.create_namespace(&policies.ns).await?;
    eventually("the policy to be accepted", || async {
        w.apply(&pinned(&["1.1.0"])).await.map(|_| true)
    })
    .await?;
    w.installed(&acorn, "1.1.0").await
}
