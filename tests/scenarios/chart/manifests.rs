//! The real API server's opinion of what the chart renders.

use plangate_tests::*;

use crate::render::{everything, monitoring_crds, nothing, of_kind, payload, render};

pub fn all() -> Vec<Scenario> {
    scenarios![
        the_api_server_accepts_every_manifest_in_every_mode,
        the_pod_passes_the_restricted_level
    ]
}

async fn the_api_server_accepts_every_manifest_in_every_mode(ctx: TestContext) -> Result<()> {
    ctx.install_crds(&monitoring_crds()).await?;
    for values in [
        json!({}),
        nothing(),
        everything(),
        everything().with(payload()),
    ] {
        for object in render(&values)? {
            // A name of its own makes this a creation, not a merge with what is installed.
            let name = if Kind::of(&object) == CRD {
                object.name().to_owned()
            } else {
                ctx.unique(object.name())
            };
            let path = Kind::of(&object).path(object.namespace(), &name);
            let path =
                format!("{path}?dryRun=All&fieldValidation=Strict&fieldManager=test&force=true");
            let body = object.named(&name).to_string().into_bytes();
            ctx.request("PATCH", &path, "application/apply-patch+yaml", body)
                .await?;
        }
    }
    Ok(())
}

async fn the_pod_passes_the_restricted_level(ctx: TestContext) -> Result<()> {
    let (namespace, kind) = (ctx.unique("restricted"), Kind::new("v1", "Pod"));
    let level =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    ctx.create(&NAMESPACE.object("", &namespace).with(level))
        .await?;
    let objects = render(&json!({}))?;
    let pod = kind
        .object(&namespace, "plangate")
        .with(of_kind(&objects, "Deployment")?["spec"]["template"].clone());
    let refusal = ctx
        .create(&pod.clone().spec(json!({"securityContext": null})))
        .await
        .expect_err("nothing is enforced");
    assert!(
        format!("{refusal:#}").contains("violates PodSecurity"),
        "{refusal:#}"
    );
    ctx.create(&pod).await.map(drop)
}
