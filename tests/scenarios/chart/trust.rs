//! The controller's own part in keeping policies trustworthy.

use plangate_tests::*;

use crate::render::{everything, of_kind, render};

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_policy_outside_the_listed_namespaces_does_nothing_and_says_so,
        an_approval_against_a_policy_raises_one_warning_and_the_counter,
        an_approval_that_no_policy_refuses_raises_nothing,
    ]
}

const AGAINST: &str = "plangate_approvals_against_policy_total";

async fn a_policy_outside_the_listed_namespaces_does_nothing_and_says_so(w: World) -> Result<()> {
    // These are the chart's own arguments, so this also shows that the binary takes every one of
    // them.
    let objects = render(&everything().with(json!({"policyNamespaces": [RELEASE, "trusted"]})))?;
    let arguments = of_kind(&objects, "Deployment")?.items("/spec/template/spec/containers/0/args");
    let flags: Vec<_> = arguments[1..]
        .iter()
        .map(|flag| flag.text(""))
        .filter(|f| !f.contains("-address="))
        .collect();
    let controller = w.start_controller(&flags).await?;

    let [acorn] = w.packages(["acorn"]);
    w.publish([acorn.bundle("1.0.0")]).await?;
    w.create_group().await?;
    w.create(&w.subscription(&acorn)).await?;
    w.pending_plan(&[&acorn.csv("1.0.0")]).await?;
    w.apply(&w.policy(&acorn)).await?;
    let says_so = |policy: &Value| {
        policy["status"]["conditions"]
            .to_string()
            .contains("--policy-namespaces")
    };
    let policy = w.until_policy(&acorn.name, "ignored", says_so).await?;
    assert_eq!(policy["status"]["compliant"], "NonCompliant");
    w.never_released(&[&acorn.csv("1.0.0")]).await?;
    let writes = controller.proxy().writes();
    assert!(
        writes
            .iter()
            .all(|write| write.target.resource == "operatorpolicies/status"),
        "{writes:?}"
    );

    controller.terminate().await?;
    w.start_controller(&[&format!("--policy-namespaces=trusted,{}", w.ns)])
        .await?;
    w.installed(&acorn, "1.0.0").await
}

async fn warnings(w: &World) -> Result<usize> {
    Ok(w.list(EVENT, &w.ns)
        .await?
        .iter()
        .filter(|event| event["reason"] == "ApprovedAgainstPolicy")
        .count())
}

async fn an_approval_against_a_policy_raises_one_warning_and_the_counter(w: World) -> Result<()> {
    let controller = w.start_controller(&[]).await?;
    let [acorn] = w.packages(["acorn"]);
    let refused = acorn.csv("1.1.0");
    w.publish(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    w.apply(&w.pinned(&acorn, &["1.0.0"])).await?;
    w.held(&acorn.name, &refused, "VersionNotAllowed").await?;
    // The alert sees an increase only if the series exists before it.
    assert_eq!(controller.metric(AGAINST, &[]).await?, Some(0.0));

    let plan = w.approve(&w.pending_plan(&[&refused]).await?).await?;
    let event = w.event(plan.name(), "ApprovedAgainstPolicy").await?;
    assert_eq!(event["type"], "Warning");
    for part in [refused, format!("{}/{}", w.ns, acorn.name)] {
        assert!(event.text("/message").contains(&part), "{event}");
    }
    w.installed(&acorn, "1.1.0").await?;
    w.until_policy(&acorn.name, "the new CSV", |policy| {
        policy["status"]["installedCSV"] == acorn.csv("1.1.0")
    })
    .await?;
    assert_eq!(
        (controller.metric(AGAINST, &[]).await?, warnings(&w).await?),
        (Some(1.0), 1)
    );
    Ok(())
}

async fn an_approval_that_no_policy_refuses_raises_nothing(w: World) -> Result<()> {
    let controller = w.start_controller(&[]).await?;
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.publish([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.apply(&w.pinned(&acorn, &["1.0.0"])).await?;
    w.installed(&acorn, "1.0.0").await?;
    w.create(&w.subscription(&birch)).await?;
    w.event(&birch.name, "Held").await?;
    w.approve(&w.pending_plan(&[&birch.csv("1.0.0")]).await?)
        .await?;
    w.installed(&birch, "1.0.0").await?;

    // Nor does tightening a policy turn an earlier approval into an offense.
    w.edit_policy(&acorn, json!({"versions": [acorn.csv("0.9.0")]}))
        .await?;
    w.until_policy(&acorn.name, "NonCompliant", |policy| {
        policy["status"]["compliant"] == "NonCompliant"
    })
    .await?;
    w.quiet(std::time::Duration::from_secs(1)).await?;
    assert_eq!(
        (controller.metric(AGAINST, &[]).await?, warnings(&w).await?),
        (Some(0.0), 0)
    );
    Ok(())
}
