//! Running under config-policy-controller's CRD, which drops plangate's own fields without a word.

use std::time::Duration;

use plangate_tests::*;

use crate::test_policy::*;

const ANNOTATION: &str = "plangate/spec";
const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// config-policy-controller's own CRD, among the outside files.
pub const REAL: &str = "spec/config-policy-controller-crd.yaml";

pub fn real() -> Result<Value> {
    Ok(read_yaml(outside(REAL)?)?.remove(0))
}

pub fn all() -> Vec<Scenario> {
    let under = |crd: &str, read: fn() -> Result<Value>| {
        [
            Scenario::new(
                format!("peer_crd::no_policy_loosens_under_{crd}_and_the_annotation_takes_over"),
                async move |ctx| swap(&ctx, read()?).await,
            ),
            Scenario::new(
                format!("peer_crd::under_{crd}_a_list_replaces_the_dropped_marker"),
                async move |ctx| approve_without_markers(&ctx, read()?).await,
            ),
        ]
    };
    let mut scenarios = Vec::from(under("a_crd_without_our_fields", peer_crd_stand_in));
    scenarios.extend(under("the_real_crd", real).map(|scenario| scenario.needs(REAL)));
    scenarios
}

pub fn the_stand_in_keeps_and_defaults_the_fields_that_the_real_crd_does() -> Result<()> {
    let (real, stand_in) = (real()?, peer_crd_stand_in()?);
    for part in ["spec", "status"] {
        let path = format!("{SCHEMA}/properties/{part}");
        let shape_of = |crd: &Value| crd.pointer(&path).map(shape).context("no schema");
        assert_eq!(shape_of(&stand_in)?, shape_of(&real)?, "{part}");
    }
    Ok(())
}

/// What a schema stores, without what it validates.
fn shape(schema: &Value) -> Value {
    let fields = schema["properties"].as_object().into_iter().flatten();
    json!({
        "type": schema["type"],
        "default": schema["default"],
        "keeps anything": schema["x-kubernetes-preserve-unknown-fields"],
        "keys": schema["x-kubernetes-list-map-keys"],
        "items": schema.get("items").map(shape),
        "fields": Value::from_iter(fields.map(|(name, field)| (name.as_str(), shape(field)))),
    })
}

/// The normal case on a hub. The marker's write succeeds, which must not pass for a current watch.
async fn approve_without_markers(ctx: &TestContext, crd: Value) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.replace_policy_crd(&crd).await?;
    ctx.apply(&ctx.pinned(&acorn, &["1.0.0", "1.1.0"])).await?;
    eventually("the API server to drop the marker", || async {
        let path = format!("{}/status?dryRun=All", POLICY.path(&ctx.ns, &acorn.name));
        let mut policy = ctx.get(POLICY, &ctx.ns, &acorn.name).await?;
        policy["status"] = json!({"watchMarker": "probe"});
        Ok(ctx.call("PUT", &path, &policy).await?["status"]["watchMarker"].is_null())
    })
    .await?;

    ctx.olm().pause(&ctx.ns).await;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    let controller = ctx.start_controller(&[]).await?;
    let count = |wanted: fn(&RecordedRequest) -> bool| {
        let requests = controller.proxy().requests();
        requests.iter().filter(|seen| wanted(seen)).count()
    };
    let lists = || count(|seen| seen.target.is("list", "operatorpolicies"));
    let before = lists();
    ctx.olm().resume(&ctx.ns).await;
    ctx.installed(&acorn, "1.0.0").await?;
    ensure!(count(|seen| seen.target.is_marker()) > 0, "no marker");
    ensure!(lists() > before, "no list replaced the marker");

    ctx.olm().settle(&ctx.ns).await?;
    let lag = controller
        .proxy()
        .inject(Fault::Hold, |to| to.is("watch", "operatorpolicies"));
    ctx.move_pin(&acorn, &["1.0.0"]).await?;
    lag.hit().await?;
    let upgrade = acorn.csv("1.1.0");
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let waiting = PLANNED.is("InstallPlanRequiresApproval").saying(&upgrade);
    let policy = ctx
        .until_policy(&acorn.name, "the upgrade held", |p| waiting.is_met(p))
        .await?;
    for field in ["holds", "installedCSV", "package", "pendingCSV"] {
        ensure!(policy["status"][field].is_null(), "the CRD kept {field}");
    }
    ctx.never_released(&[&upgrade]).await
}

/// An operator in a namespace of its own, whose channel has 1.0.0 and 1.1.0.
struct Operator {
    ctx: TestContext,
    package: Package,
    policy: TestPolicy,
}

impl Operator {
    async fn new(ctx: &TestContext, name: &str, patch: Value) -> Result<Self> {
        let ctx = another_namespace(ctx, name).await?;
        let [package] = ctx.packages(["acorn"]);
        ctx.publish(package.bundles(&["1.0.0", "1.1.0"])).await?;
        let policy = ctx
            .policy(&package)
            .spec(json!({"subscription": {"startingCSV": package.csv("1.0.0")}}));
        Ok(Self {
            policy: TestPolicy::deliver(&ctx, policy.with(patch)).await?,
            ctx,
            package,
        })
    }

    async fn holds_the_upgrade(&self) -> Result<()> {
        let upgrade = self.package.csv("1.1.0");
        self.policy
            .shows(
                "a hold",
                &[
                    COMPLIANT,
                    PLANNED.is("InstallPlanRequiresApproval").saying(&upgrade),
                ],
            )
            .await?;
        self.never_upgraded().await
    }

    async fn never_upgraded(&self) -> Result<()> {
        self.ctx.never_released(&[&self.package.csv("1.1.0")]).await
    }

    async fn upgrades(&self) -> Result<()> {
        self.ctx.installed(&self.package, "1.1.0").await?;
        self.ctx.walk_statuses().map(drop)
    }
}

async fn swap(ctx: &TestContext, crd: Value) -> Result<()> {
    let ranged = json!({"spec": {"versionRange": "1.0.x"}});
    let controller = ctx.start_controller(&[]).await?;
    let settled = Operator::new(ctx, "settled", ranged.clone()).await?;
    let edited = Operator::new(ctx, "edited", json!({"spec": {"versions": ["none"]}})).await?;
    futures::try_join!(settled.holds_the_upgrade(), edited.holds_the_upgrade())?;

    // The controller sees neither this edit nor this policy while our CRD is there.
    let held_requests = controller.proxy().inject(Fault::Hold, |to| {
        to.resource.starts_with("operatorpolicies")
    });
    edited
        .policy
        .edit(json!({"versions": null, "versionRange": "1.0.x"}))
        .await?;
    let unseen = Operator::new(ctx, "unseen", ranged).await?;
    ctx.replace_policy_crd(&crd).await?;
    let dropped = |policy: &Value| policy["spec"]["versionRange"].is_null();
    settled
        .ctx
        .until_object(POLICY, &settled.policy.name, "its range dropped", dropped)
        .await?;
    controller.proxy().expire_watches();
    drop(held_requests);

    let all = [&settled, &edited, &unseen];
    let lost = [
        INVALID.saying("spec.versionRange"),
        INVALID.saying(ANNOTATION),
    ];
    for operator in all {
        operator.policy.shows("the CRD replaced", &lost).await?;
    }
    controller.kill();
    for operator in all {
        let reset = json!({"compliant": null});
        ctx.patch_status(POLICY, &operator.ctx.ns, &operator.policy.name, reset)
            .await?;
    }
    let controller = ctx.start_controller(&[]).await?;
    for operator in all {
        let verdict = |policy: &Value| policy["status"]["compliant"] == "NonCompliant";
        operator
            .ctx
            .until_policy(&operator.policy.name, "evaluated again", verdict)
            .await?;
        operator.policy.shows("after a restart", &lost).await?;
    }
    futures::future::try_join_all(all.map(Operator::never_upgraded)).await?;

    settled
        .policy
        .patch(annotated(ANNOTATION, "versionRange: 1.0.x"))
        .await?;
    let annotating = Operator::new(
        ctx,
        "annotating",
        annotated(ANNOTATION, "minimumAge: 72h\nsharedPlans: Split"),
    )
    .await?;
    futures::try_join!(settled.holds_the_upgrade(), annotating.holds_the_upgrade())?;
    // Our status fields are dropped too, which must not make it write them over and over.
    let writes = controller.proxy().writes().len();
    ctx.patch(
        SUBSCRIPTION,
        &settled.ctx.ns,
        &settled.package.name,
        annotated("example.com/touched", "yes"),
    )
    .await?;
    settled.ctx.quiet(Duration::from_secs(2)).await?;
    assert_eq!(controller.proxy().writes().len(), writes);

    annotating
        .policy
        .patch(annotated(ANNOTATION, "minimumAgo: 72h"))
        .await?;
    annotating
        .policy
        .shows("a typo", &[INVALID.saying("minimumAgo")])
        .await?;
    settled
        .policy
        .patch(annotated(ANNOTATION, "versionRange: 1.x"))
        .await?;
    // An edit is the author's word that the spec is meant as it now stands, and so is every later
    // one.
    for severity in ["low", "high"] {
        edited.policy.edit(json!({"severity": severity})).await?;
        edited.policy.shows("an edit", &[VALIDATED]).await?;
    }
    futures::try_join!(
        settled.upgrades(),
        edited.upgrades(),
        annotating.never_upgraded()
    )?;

    let mut print = ctx.command(plangate()?);
    print.arg("crd");
    let ours = ctx
        .scratch
        .write("crd.yaml", run(print).await?)?
        .display()
        .to_string();
    ctx.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", &ours])
        .await?;
    let accepted = || async {
        settled
            .policy
            .edit(json!({"versionRange": "1.x"}))
            .await
            .map(|_| true)
    };
    eventually("our CRD to be served again", accepted).await?;
    settled
        .policy
        .shows(
            "a field given both ways",
            &[INVALID.saying("is also given")],
        )
        .await
        .map(drop)
}
