//! What a record says, and the history on a bad day.

use std::time::Duration;

use plangate_tests::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_record_tells_who_allowed_what_and_outlives_its_policy,
        a_failure_stays_on_record_after_its_recovery,
        a_dependency_is_recorded_under_its_parents_policy,
        a_history_that_cannot_be_stored_stops_nothing_and_catches_up,
        a_deleted_history_starts_again_and_an_idle_one_costs_nothing,
    ]
}

async fn a_record_tells_who_allowed_what_and_outlives_its_policy(ctx: TestContext) -> Result<()> {
    let ([acorn], controller) = (ctx.packages(["acorn"]), ctx.start_controller(&[]).await?);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    let revision = json!({"metadata": {"annotations": {"plangate/revision": "4f2a\u{1b}[2J"}}});
    ctx.install(
        &ctx.pinned(&acorn, &["1.0.0"]).with(revision),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.publish([acorn.bundle("1.1.0").reads("secrets").defect(Defect::Slow)])
        .await?;
    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    ctx.recorded(&acorn, "1.1.0", "InProgress").await?;
    ctx.delete(POLICY, &ctx.ns, &acorn.name).await?;
    ctx.until_subscription(&acorn, "released", |it| {
        !it["metadata"]["labels"]
            .to_string()
            .contains("operatorpolicy")
    })
    .await?;
    crate::finish(&ctx, &acorn, "1.1.0").await?;

    let record = ctx.recorded(&acorn, "1.1.0", "Succeeded").await?;
    let expected = json!({
        "namespace": ctx.ns,
        "package": acorn.name,
        "from": acorn.csv("1.0.0"),
        "approvedBy": "plangate",
        "policy": format!("{}/{}", ctx.ns, acorn.name),
        "generation": 2,
        "revision": "4f2a\u{1b}[2J",
    });
    assert_eq!(record, record.clone().with(expected));
    assert!(
        record
            .text("/changes/SensitivePermissions")
            .contains("secrets"),
        "{record}"
    );
    assert!(ctx.records(&acorn).await?[0]["from"].is_null());

    let logged = controller
        .log_records()?
        .into_iter()
        .rfind(|line| line["record"].is_string());
    let logged: Value =
        serde_json::from_str(logged.context("no record in the log")?.text("/record"))?;
    assert_eq!(logged, record);
    let text = ctx.ask(&["history"]).await?;
    assert!(
        text.contains("revision: 4f2a\\u{1b}[2J") && !text.contains('\u{1b}'),
        "{text}"
    );
    let labels = [("outcome", "Succeeded"), ("approved_by", "plangate")];
    assert_eq!(
        controller
            .metric("plangate_upgrades_total", &labels)
            .await?,
        Some(2.0)
    );
    Ok(())
}

async fn a_failure_stays_on_record_after_its_recovery(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"versionRange": "1.x"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.publish([acorn.bundle("1.1.0").defect(Defect::BrokenStep)])
        .await?;
    ctx.recover_as_told(
        &ctx.hold(&acorn.name, "UpgradeFailed", "add recover")
            .await?,
    )
    .await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ctx.publish([acorn.bundle("1.2.0").skip_range("<1.2.0")])
        .await?;
    ctx.recorded(&acorn, "1.2.0", "Succeeded").await?;
    let told: Vec<_> = ctx
        .records(&acorn)
        .await?
        .iter()
        .map(|it| json!([it["from"], it["to"], it["outcome"]]))
        .collect();
    let [old, bad, fixed] = ["1.0.0", "1.1.0", "1.2.0"].map(|version| acorn.csv(version));
    assert_eq!(
        json!(told),
        json!([
            [null, old, "Succeeded"],
            [old, bad, "Failed"],
            [old, fixed, "Succeeded"]
        ])
    );
    Ok(())
}

async fn a_dependency_is_recorded_under_its_parents_policy(ctx: TestContext) -> Result<()> {
    let [acorn, birch, cedar] = ctx.packages(["acorn", "birch", "cedar"]);
    ctx.start_controller(&[]).await?;
    let parent = acorn.bundle("1.0.0").requires(&birch, ">=1.0.0");
    ctx.prepare([parent, birch.bundle("1.0.0"), cedar.bundle("1.0.0")])
        .await?;
    ctx.install(&ctx.policy(&acorn), &acorn, "1.0.0").await?;
    ctx.until_subscription(&acorn, "Automatic", |it| {
        it["spec"]["installPlanApproval"] == "Automatic"
    })
    .await?;
    ctx.install_by_hand(&cedar).await?;
    ctx.publish([birch.bundle("1.1.0")]).await?;
    ctx.recorded(&birch, "1.1.0", "Succeeded").await?;
    let told: Vec<_> = ctx
        .records(&birch)
        .await?
        .iter()
        .map(|it| json!([it["approvedBy"], it["policy"]]))
        .collect();
    let policy = format!("{}/{}", ctx.ns, acorn.name);
    assert_eq!(json!(told), json!([["plangate", policy], ["olm", policy]]));
    assert!(ctx.records(&cedar).await?.is_empty());
    Ok(())
}

async fn a_history_that_cannot_be_stored_stops_nothing_and_catches_up(
    ctx: TestContext,
) -> Result<()> {
    let ([acorn], proxy) = (ctx.packages(["acorn"]), ctx.new_proxy().await?);
    let unreadable = proxy.inject(Fault::Status(500), |to| to.is("list", "configmaps"));
    let controller = ctx.spawn_controller(proxy, &[]).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"versionRange": "1.x"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    drop(unreadable);
    ctx.recorded(&acorn, "1.0.0", "Succeeded").await?;

    for (fault, version) in [
        (Fault::Status(500), "1.1.0"),
        (Fault::Hang, "1.2.0"),
        (Fault::DropReply, "1.3.0"),
    ] {
        let outage = controller
            .proxy()
            .inject(fault, |to| to.is("patch", "configmaps"));
        ctx.publish([acorn.bundle(version)]).await?;
        ctx.installed(&acorn, version).await?;
        drop(outage);
        ctx.delete(PLAN, &ctx.ns, "").await?;
        assert_eq!(
            ctx.recorded(&acorn, version, "Succeeded").await?["approvedBy"],
            "plangate"
        );
    }
    assert_eq!(ctx.records(&acorn).await?.len(), 4);
    assert!(
        controller
            .metric("plangate_errors_total", &[("step", "history")])
            .await?
            >= Some(4.0)
    );
    Ok(())
}

async fn a_deleted_history_starts_again_and_an_idle_one_costs_nothing(
    ctx: TestContext,
) -> Result<()> {
    let ([acorn], first) = (ctx.packages(["acorn"]), ctx.start_controller(&[]).await?);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.policy(&acorn), &acorn, "1.0.0").await?;
    ctx.recorded(&acorn, "1.0.0", "Succeeded").await?;
    ctx.delete(CONFIG_MAP, &ctx.controller_namespace(), "")
        .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.recorded(&acorn, "1.1.0", "Succeeded").await?;
    assert_eq!(ctx.records(&acorn).await?.len(), 1);

    ctx.quiet(Duration::from_secs(2)).await?;
    first.kill();
    let second = ctx.start_controller(&[]).await?;
    ctx.quiet(Duration::from_secs(3)).await?;
    let requests = second.proxy().requests().into_iter();
    let verbs: Vec<_> = requests
        .filter(|it| it.target.resource == "configmaps")
        .map(|it| it.target.verb)
        .collect();
    assert_eq!(verbs, ["list"]);
    Ok(())
}
