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

async fn a_policy_outside_the_listed_namespaces_does_nothing_and_says_so(
    ctx: TestContext,
) -> Result<()> {
    // These are the chart's own arguments, so this also shows that the binary takes every one of
    // them.
    let objects = render(&everything().with(json!({"policyNamespaces": [RELEASE, "trusted"]})))?;
    let arguments = of_kind(&objects, "Deployment")?.items("/spec/template/spec/containers/0/args");
    let flags: Vec<_> = arguments[1..]
        .iter()
        .map(|flag| flag.text(""))
        .filter(|f| !f.contains("-address="))
        .collect();
    let controller = ctx.start_controller(&flags).await?;

    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    ctx.create_group().await?;
    ctx.create(&ctx.subscription(&acorn)).await?;
    ctx.pending_plan(&[&acorn.csv("1.0.0")]).await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    let says_so = |policy: &Value| {
        policy["status"]["conditions"]
            .to_string()
            .contains("--policy-namespaces")
    };
    let policy = ctx.until_policy(&acorn.name, "ignored", says_so).await?;
    assert_eq!(policy["status"]["compliant"], "NonCompliant");
    ctx.never_released(&[&acorn.csv("1.0.0")]).await?;
    let writes = controller.proxy().writes();
    assert!(
        writes
            .iter()
            .all(|write| write.target.resource == "operatorpolicies/status"),
        "{writes:?}"
    );

    controller.terminate().await?;
    ctx.start_controller(&[&format!("--policy-namespaces=trusted,{}", ctx.ns)])
        .await?;
    ctx.installed(&acorn, "1.0.0").await
}

async fn warnings(ctx: &TestContext) -> Result<usize> {
    Ok(ctx
        .list(EVENT, &ctx.ns)
        .await?
        .iter()
        .filter(|event| event["reason"] == "ApprovedAgainstPolicy")
        .count())
}

async fn an_approval_against_a_policy_raises_one_warning_and_the_counter(
    ctx: TestContext,
) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let [acorn] = ctx.packages(["acorn"]);
    let refused = acorn.csv("1.1.0");
    ctx.publish(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    ctx.apply(&ctx.pinned(&acorn, &["1.0.0"])).await?;
    ctx.held(&acorn.name, &refused, "VersionNotAllowed").await?;
    // The alert sees an increase only if the series exists before it.
    assert_eq!(controller.metric(AGAINST, &[]).await?, Some(0.0));

    let plan = ctx.approve(&ctx.pending_plan(&[&refused]).await?).await?;
    let event = ctx.event(plan.name(), "ApprovedAgainstPolicy").await?;
    assert_eq!(event["type"], "Warning");
    for part in [refused, format!("{}/{}", ctx.ns, acorn.name)] {
        assert!(event.text("/message").contains(&part), "{event}");
    }
    ctx.installed(&acorn, "1.1.0").await?;
    ctx.until_policy(&acorn.name, "the new CSV", |policy| {
        policy["status"]["installedCSV"] == acorn.csv("1.1.0")
    })
    .await?;
    assert_eq!(
        (
            controller.metric(AGAINST, &[]).await?,
            warnings(&ctx).await?
        ),
        (Some(1.0), 1)
    );
    Ok(())
}

async fn an_approval_that_no_policy_refuses_raises_nothing(ctx: TestContext) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.publish([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.apply(&ctx.pinned(&acorn, &["1.0.0"])).await?;
    ctx.installed(&acorn, "1.0.0").await?;
    ctx.create(&ctx.subscription(&birch)).await?;
    ctx.event(&birch.name, "Held").await?;
    ctx.approve(&ctx.pending_plan(&[&birch.csv("1.0.0")]).await?)
        .await?;
    ctx.installed(&birch, "1.0.0").await?;

    // Nor does tightening a policy turn an earlier approval into an offense.
    ctx.edit_policy(&acorn, json!({"versions": [acorn.csv("0.9.0")]}))
        .await?;
    ctx.until_policy(&acorn.name, "NonCompliant", |policy| {
        policy["status"]["compliant"] == "NonCompliant"
    })
    .await?;
    ctx.quiet(std::time::Duration::from_secs(1)).await?;
    assert_eq!(
        (
            controller.metric(AGAINST, &[]).await?,
            warnings(&ctx).await?
        ),
        (Some(0.0), 0)
    );
    Ok(())
}
