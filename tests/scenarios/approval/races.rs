//! Nothing refused is approved while the controller's view lags behind the API server.

use std::time::{Duration, Instant};

use plangate_tests::*;

use crate::MANAGED;

/// How long the controller waits for its marker before it lists the policies.
const MARKER_TIMEOUT: Duration = Duration::from_secs(2);

pub fn all() -> Vec<Scenario> {
    scenarios![
        an_unpinned_parent_that_arrives_just_before_its_dependencys_pin_does_not_install_past_it,
        a_policy_tightened_while_its_watch_lags_is_obeyed,
        a_pin_tightened_in_a_config_map_while_its_watch_lags_is_obeyed,
        a_veto_added_while_the_policy_watch_lags_is_obeyed,
        a_policy_deleted_while_its_watch_lags_grants_nothing,
        a_current_watch_is_confirmed_without_a_list_and_the_marker_goes_again,
        where_markers_are_refused_a_list_confirms_the_watch,
        a_marker_that_is_put_off_is_not_followed_by_a_list_before_retry_after,
        a_stripped_label_frees_nothing,
    ]
}

fn policy_lists(ctx: &TestContext) -> usize {
    ctx.controller()
        .proxy()
        .requests()
        .iter()
        .filter(|seen| seen.target.is("list", "operatorpolicies"))
        .count()
}

/// With the controller's policy watch held: makes a change, lets OLM go on, and waits until the
/// controller has had every chance to approve the plan for `csvs`.
async fn plan_in_ignorance<T>(
    ctx: &TestContext,
    change: impl Future<Output = Result<T>>,
    csvs: &[&str],
) -> Result<()> {
    let controller = ctx.controller();
    let lag = controller
        .proxy()
        .inject(Fault::Hold, |to| to.is("watch", "operatorpolicies"));
    change.await?;
    lag.hit().await?;
    let before = policy_lists(ctx);
    ctx.olm().resume(&ctx.ns).await;
    ctx.until("a plan that a Subscription refers to", || async {
        let refers = |change: &Change| csvs.contains(&change.object.text("/status/currentCSV"));
        Ok(ctx.changes(SUBSCRIPTION).iter().any(refers))
    })
    .await?;
    ctx.until("the controller to give up on its marker", || async {
        Ok(policy_lists(ctx) > before)
    })
    .await?;
    ctx.never_released(csvs).await
}

async fn an_unpinned_parent_that_arrives_just_before_its_dependencys_pin_does_not_install_past_it(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.start_controller(&[]).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
        birch.bundle("1.1.0"),
    ])
    .await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    ctx.until_subscription(&acorn, "created", |_| true).await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    plan_in_ignorance(
        &ctx,
        ctx.apply(&ctx.pinned(&birch, &["1.0.0"])),
        &[&acorn.csv("1.0.0"), &birch.csv("1.1.0")],
    )
    .await?;
    ctx.installed(&acorn, "1.0.0").await?;
    ctx.installed(&birch, "1.0.0").await?;
    assert_eq!(ctx.list(SUBSCRIPTION, &ctx.ns).await?.len(), 2);
    ctx.never_released(&[&birch.csv("1.1.0")]).await
}

/// acorn 1.0.0 is installed under a policy that allows 1.1.0 too, and OLM is paused before it can
/// offer that.
async fn about_to_offer(
    ctx: &TestContext,
    acorn: &Package,
    next: impl IntoIterator<Item = Bundle>,
) -> Result<()> {
    about_to_offer_under(ctx, &ctx.pinned(acorn, &["1.0.0", "1.1.0"]), acorn, next).await
}

async fn about_to_offer_under(
    ctx: &TestContext,
    policy: &Value,
    acorn: &Package,
    next: impl IntoIterator<Item = Bundle>,
) -> Result<()> {
    ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(policy, acorn, "1.0.0").await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.publish(next).await?;
    ctx.quiet(Duration::from_secs(1)).await
}

async fn a_policy_tightened_while_its_watch_lags_is_obeyed(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    about_to_offer(&ctx, &acorn, [acorn.bundle("1.1.0")]).await?;
    plan_in_ignorance(
        &ctx,
        ctx.apply(&ctx.pinned(&acorn, &["1.0.0"])),
        &[&acorn.csv("1.1.0")],
    )
    .await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn a_pin_tightened_in_a_config_map_while_its_watch_lags_is_obeyed(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let (old, new) = (acorn.csv("1.0.0"), acorn.csv("1.1.0"));
    let pins = |versions: &str| {
        CONFIG_MAP
            .object(&ctx.ns, "pins")
            .with(json!({"data": {"acorn": versions}}))
    };
    ctx.apply(&pins(&format!("{old},{new}"))).await?;
    // The install repeats the look-up too, and that answer must not serve for the upgrade.
    let template = format!(r#"{{{{ fromConfigMap "{}" "pins" "acorn" }}}}"#, ctx.ns);
    let policy = ctx.policy(&acorn).spec(json!({"versions": [template]}));
    about_to_offer_under(&ctx, &policy, &acorn, [acorn.bundle("1.1.0")]).await?;

    let lag = ctx
        .controller()
        .proxy()
        .inject(Fault::Hold, |to| to.is("watch", "configmaps"));
    ctx.apply(&pins(&old)).await?;
    lag.hit().await?;
    ctx.olm().resume(&ctx.ns).await;
    ctx.held(&acorn.name, &new, "VersionNotAllowed").await?;
    ctx.never_released(&[&new]).await
}

async fn a_veto_added_while_the_policy_watch_lags_is_obeyed(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    about_to_offer(
        &ctx,
        &acorn,
        [
            acorn.bundle("1.1.0").requires(&birch, ">=1.0.0"),
            birch.bundle("1.0.0"),
        ],
    )
    .await?;
    let veto = ctx
        .policy(&birch)
        .spec(json!({"complianceType": "mustnothave"}));
    let csvs = [&*acorn.csv("1.1.0"), &birch.csv("1.0.0")];
    plan_in_ignorance(&ctx, ctx.apply(&veto), &csvs).await?;
    ctx.held(&acorn.name, csvs[1], "Forbidden").await?;
    ctx.never_released(&csvs).await
}

async fn a_policy_deleted_while_its_watch_lags_grants_nothing(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    about_to_offer(&ctx, &acorn, [acorn.bundle("1.1.0")]).await?;
    plan_in_ignorance(
        &ctx,
        ctx.delete(POLICY, &ctx.ns, &acorn.name),
        &[&acorn.csv("1.1.0")],
    )
    .await?;
    ctx.until_subscription(&acorn, "released", |s| s.label(MANAGED).is_none())
        .await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn a_current_watch_is_confirmed_without_a_list_and_the_marker_goes_again(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install_by_hand(&acorn).await?;
    ctx.olm().pause(&ctx.ns).await;
    let controller = ctx.start_controller(&[]).await?;
    // Only a marker can now lead to an approval. If a busy machine makes one late, another follows.
    let is_list = |to: &Target| to.is("list", "operatorpolicies");
    let _no_lists = controller.proxy().inject(Fault::Status(500), is_list);
    let earlier = controller.proxy().requests().len();
    ctx.apply(&ctx.pinned(&acorn, &["1.0.0", "1.1.0"])).await?;
    ctx.until_subscription(&acorn, "Manual", |s| {
        s.text("/spec/installPlanApproval") == "Manual"
    })
    .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;

    let offered = Instant::now();
    ctx.olm().resume(&ctx.ns).await;
    ctx.installed(&acorn, "1.1.0").await?;
    ensure!(
        controller.proxy().requests()[earlier..]
            .iter()
            .all(|seen| !is_list(&seen.target) || seen.at >= offered + MARKER_TIMEOUT),
        "the policies were listed before a marker could be late"
    );
    let marked = |policy: &Value| policy["status"]["watchMarker"].is_string();
    ctx.until("the marker", || async {
        Ok(ctx
            .changes(POLICY)
            .iter()
            .any(|change| marked(&change.object)))
    })
    .await?;
    ctx.until_policy(&acorn.name, "without its marker", |policy| !marked(policy))
        .await
        .map(drop)
}

async fn where_markers_are_refused_a_list_confirms_the_watch(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let controller = ctx.start_controller(&[]).await?;
    let refusal = controller
        .proxy()
        .inject(Fault::Status(403), Target::is_marker);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    let lists = policy_lists(&ctx);
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    assert!(refusal.hits() > 0 && policy_lists(&ctx) > lists);
    Ok(())
}

async fn a_marker_that_is_put_off_is_not_followed_by_a_list_before_retry_after(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let controller = ctx.start_controller(&[]).await?;
    let _busy = controller
        .proxy()
        .inject(Fault::Status(429), Target::is_marker);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    let mut requests = controller.proxy().requests().into_iter();
    let marker = requests
        .find(|seen| seen.target.is_marker())
        .context("no marker")?;
    let list = requests
        .find(|seen| seen.target.is("list", "operatorpolicies"))
        .context("no list")?;
    assert!(list.at - marker.at >= Duration::from_secs(1));
    Ok(())
}

async fn a_stripped_label_frees_nothing(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    let controller = ctx.start_controller(&[]).await?;
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.1.0"),
        birch.bundle("1.0.0"),
        birch.bundle("1.1.0"),
    ])
    .await?;
    ctx.hold_an_upgrade(&birch).await?;
    // Disguised as a dependency that OLM generated, and the controller is kept from putting its
    // marks back.
    let name = birch.name.clone();
    let unmended = controller.proxy().inject(Fault::Status(500), move |to| {
        to.is("patch", "subscriptions") && to.name == name
    });
    let marks = json!({"labels": {MANAGED: null, "olm.managed": "true"}, "annotations": {MANAGED: null, "plangate/generated-by": "install-1"}});
    ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        &birch.name,
        json!({"metadata": marks}),
    )
    .await?;
    unmended.hit().await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    ctx.held(&acorn.name, &birch.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ctx.never_released(&[&acorn.csv("1.0.0"), &birch.csv("1.1.0")])
        .await?;
    drop(unmended);
    ctx.until_subscription(&birch, "marked again", |s| s.label(MANAGED).is_some())
        .await
        .map(drop)
}
