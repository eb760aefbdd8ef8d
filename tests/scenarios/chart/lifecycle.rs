//! One release from its first install to its removal, with real Helm.

use std::collections::BTreeSet;

use plangate_tests::*;

use crate::render::{everything, monitoring_crds, nothing, of_kind, payload, policy_value, render};

const POLICY_CRD: &str = "operatorpolicies.policy.open-cluster-management.io";

pub fn all() -> Vec<Scenario> {
    scenarios![a_release_installs_upgrades_cleanly_and_leaves_policies_and_operators_behind]
}

fn identity(object: &Value) -> String {
    format!(
        "{} {}/{}",
        object.text("/kind"),
        object.namespace(),
        object.name()
    )
}

/// Checks that the release's objects on the cluster are those that `helm template` renders, and the
/// kept CRD.
async fn cluster_matches(ctx: &TestContext, values: &Value) -> Result<()> {
    let mut found = BTreeSet::new();
    for kind in render(&everything())?
        .iter()
        .map(Kind::of)
        .collect::<BTreeSet<_>>()
    {
        let objects = ctx.list(kind, "").await?;
        found.extend(
            objects
                .iter()
                .filter(|o| o.label("app.kubernetes.io/instance") == Some(RELEASE))
                .map(identity),
        );
    }
    let mut expected: BTreeSet<_> = render(values)?.iter().map(identity).collect();
    expected.insert(identity(&CRD.object("", POLICY_CRD)));
    assert_eq!(found, expected);
    Ok(())
}

async fn a_release_installs_upgrades_cleanly_and_leaves_policies_and_operators_behind(
    ctx: TestContext,
) -> Result<()> {
    ctx.install_crds(&monitoring_crds()).await?;

    // The first install brings the CRD and policies together, and no tombstone.
    let notes = ctx.install_chart(&everything().with(payload())).await?;
    assert!(
        notes.contains("releasePayload.retired was left out"),
        "{notes}"
    );
    cluster_matches(&ctx, &everything()).await?;
    let first = ctx.get(POLICY, RELEASE, "first").await?;
    assert_eq!(
        first["spec"]["subscription"],
        policy_value("first")["spec"]["subscription"]
    );

    let [acorn] = ctx.packages(["acorn"]);
    let operator = install_operator(&ctx, &acorn).await?;

    // An upgrade updates the CRD, edits a listed policy in place and deletes one that is no longer
    // listed.
    age_crd(&ctx).await?;
    let edited = policy_value("first").spec(json!({"severity": "high"}));
    let values = everything().with(json!({"policies": [edited, policy_value("third")]}));
    if let Err(error) = ctx.install_chart(&values).await {
        ensure!(
            error
                .to_string()
                .contains("Helm 3 cannot adopt and change the policy plangate/first"),
            error
        );
        ctx.install_chart(&everything()).await?;
        ctx.install_chart(&values).await?;
    }
    cluster_matches(&ctx, &values).await?;
    let rendered = render(&values)?;
    assert_eq!(
        parse_yaml(
            &ctx.helm(&["get", "manifest", RELEASE, "--namespace", RELEASE])
                .await?
        )?,
        rendered
    );
    let names = "/spec/names/shortNames";
    assert_eq!(
        ctx.get(CRD, "", POLICY_CRD).await?.items(names),
        of_kind(&rendered, CRD.kind)?.items(names)
    );
    let updated = ctx.get(POLICY, RELEASE, "first").await?;
    assert_eq!(
        (updated.uid(), updated.text("/spec/severity")),
        (first.uid(), "high")
    );

    // Turning features off leaves nothing of them, not even a right.
    ctx.install_chart(&nothing()).await?;
    cluster_matches(&ctx, &nothing()).await?;
    let role = ctx
        .get(
            Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole"),
            "",
            RELEASE,
        )
        .await?;
    assert_eq!(
        role["rules"],
        of_kind(&render(&nothing())?, "ClusterRole")?["rules"]
    );

    ctx.install_chart(&json!({"policies": [policy_value("kept")]}))
        .await?;
    ctx.helm(&["uninstall", RELEASE, "--namespace", RELEASE])
        .await?;
    assert!(ctx.find(DEPLOYMENT, RELEASE, RELEASE).await?.is_none());
    for kind in [
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
    ] {
        let left = ctx
            .list(Kind::new("admissionregistration.k8s.io/v1", kind), "")
            .await?;
        assert!(left.is_empty(), "a guard is left behind: {left:?}");
    }
    ctx.get(POLICY, RELEASE, "kept").await?;
    for object in &operator {
        assert_eq!(
            ctx.get(Kind::of(object), &ctx.ns, object.name())
                .await?
                .uid(),
            object.uid()
        );
    }

    manual_gives_the_old_mode_back(&ctx, &acorn).await?;
    // What was kept does not stand in the way of a new release.
    ctx.install_chart(&json!({"policies": [policy_value("kept")]}))
        .await
        .map(drop)
}

/// Has the controller adopt an `Automatic` Subscription under a pin, and returns the objects
/// involved.
async fn install_operator(ctx: &TestContext, package: &Package) -> Result<Vec<Value>> {
    ctx.publish([package.bundle("1.0.0")]).await?;
    let group = ctx.create_group().await?;
    let subscription = ctx
        .create(
            &ctx.subscription(package)
                .spec(json!({"installPlanApproval": "Automatic"})),
        )
        .await?;
    ctx.installed(package, "1.0.0").await?;
    let controller = ctx.start_controller(&[]).await?;
    let policy = ctx.create(&ctx.pinned(package, &["1.0.0"])).await?;
    ctx.until_subscription(package, "Manual", |s| {
        s["spec"]["installPlanApproval"] == "Manual"
    })
    .await?;
    controller.terminate().await?;
    Ok(vec![
        group,
        subscription,
        policy,
        ctx.get(CSV, &ctx.ns, &package.csv("1.0.0")).await?,
    ])
}

/// Makes the CRD look as if an older chart had installed it.
async fn age_crd(ctx: &TestContext) -> Result<()> {
    let mut crd = render(&everything().with(payload()))?
        .into_iter()
        .find(|o| Kind::of(o) == CRD)
        .context("no CRD")?;
    crd["spec"]["names"]["shortNames"] = json!(["older"]);
    let path = format!("{}?fieldManager=helm&force=true", CRD.path("", POLICY_CRD));
    ctx.request(
        "PATCH",
        &path,
        "application/apply-patch+yaml",
        crd.to_string().into_bytes(),
    )
    .await
    .map(drop)
}

async fn manual_gives_the_old_mode_back(ctx: &TestContext, package: &Package) -> Result<()> {
    let manual = std::fs::read_to_string(repository().join("docs/operations.md"))?;
    let script = manual
        .split("```")
        .find(|block| block.contains("original-approval"))
        .context("no such commands")?;
    let mut shell = ctx.command("sh");
    let script = format!(
        "kubectl() {{ \"$0\" \"$@\"; }}\n{}",
        script.trim_start_matches("sh")
    );
    shell.args(["-ec", &script]).arg(tool("kubectl")?);
    run(shell).await?;
    assert_eq!(
        ctx.get(SUBSCRIPTION, &ctx.ns, &package.name).await?["spec"]["installPlanApproval"],
        "Automatic"
    );
    Ok(())
}
