//! In a guarded namespace, only plangate approves.

use plangate_tests::*;

pub fn all() -> Vec<Scenario> {
    scenarios![with_the_controller_down_only_an_override_gets_a_refused_csv_in]
}

fn is_refused(outcome: Result<Value>, words: &str) -> bool {
    outcome.is_err_and(|error| {
        refusal_code(&error) == Some(403) && format!("{error:#}").contains(words)
    })
}

async fn with_the_controller_down_only_an_override_gets_a_refused_csv_in(
    ctx: TestContext,
) -> Result<()> {
    let ([acorn], controller) = (ctx.packages(["acorn"]), ctx.start_controller(&[]).await?);
    let until_mode = async |mode| {
        ctx.until_subscription(&acorn, mode, |it| it["spec"]["installPlanApproval"] == mode)
            .await
    };
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.policy(&acorn), &acorn, "1.0.0").await?;
    until_mode("Automatic").await?;
    let guarded = json!({"metadata": {"labels": {"plangate/guarded": "true"}}});
    ctx.patch(NAMESPACE, "", &ctx.ns, guarded).await?;
    until_mode("Manual").await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    assert_eq!(
        ctx.recorded(&acorn, "1.1.0", "Succeeded").await?["approvedBy"],
        "plangate"
    );

    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    controller.kill();
    ctx.publish([acorn.bundle("1.2.0")]).await?;
    let plan = ctx.pending_plan(&[&acorn.csv("1.2.0")]).await?;
    let patch = async |annotations: Value, approved: bool| {
        let body =
            json!({"metadata": {"annotations": annotations}, "spec": {"approved": approved}});
        ctx.patch(PLAN, &ctx.ns, plan.name(), body).await
    };
    let advice = "set its annotation plangate/override to your reason in the same request";
    assert!(is_refused(ctx.approve(&plan).await, advice));
    assert!(is_refused(
        patch(json!({"plangate/override": " "}), true).await,
        advice
    ));
    patch(json!({"plangate/override": "left behind"}), false).await?;
    assert!(is_refused(ctx.approve(&plan).await, advice));
    let born_approved = objects::install_plan(&ctx.ns, &[], &[]).spec(json!({"approved": true}));
    assert!(is_refused(ctx.create(&born_approved).await, advice));
    let started = ctx.patch_status(PLAN, &ctx.ns, plan.name(), json!({"phase": "Installing"}));
    assert!(is_refused(started.await, "cannot be started"));
    let forged = json!({"plangate/override": "mine", "plangate/approval": "{}"});
    assert!(is_refused(
        patch(forged, true).await,
        "only plangate writes"
    ));
    ctx.never_released(&[&acorn.csv("1.2.0")]).await?;

    patch(json!({"plangate/override": "incident 42"}), true).await?;
    ctx.installed(&acorn, "1.2.0").await?;
    ctx.start_controller(&[]).await?;
    let record = ctx.recorded(&acorn, "1.2.0", "Succeeded").await?;
    assert_eq!(
        [record.text("/approvedBy"), record.text("/reason")],
        ["other", "incident 42"]
    );
    Ok(())
}
