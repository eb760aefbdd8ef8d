//! Policies from public repositories.

use std::collections::{BTreeMap, BTreeSet};

use plangate_tests::*;

use crate::{peer_crd, test_policy::*};

const CLUSTER_CLAIM: Kind = Kind::new(
    "cluster.open-cluster-management.io/v1alpha1",
    "ClusterClaim",
);
const PEER_GROUP: &str = "peer.example.com";

/// The files whose policy is invalid here, each with words from the reason.
const INVALID_FILES: [(&str, &str); 3] = [
    (
        "kubecost-pinned-with-config",
        "resources.request: unknown field",
    ),
    ("fixture-hub-template-label", "hub template"),
    ("fixture-standalone-hub-template", "hub template"),
];
/// It lacks `upgradeApproval`.
const REFUSED_BY_BOTH: [&str; 1] = ["odf-wrapped-old-approval-field"];

pub fn all() -> Vec<Scenario> {
    scenarios![every_policy_that_the_peers_crd_accepts_is_accepted_and_evaluated]
        .into_iter()
        .map(|scenario| scenario.needs("corpus/policies").needs(peer_crd::REAL))
        .collect()
}

/// The policies in a document, bare or wrapped.
fn policies_in(value: &Value) -> Vec<Value> {
    match value {
        _ if value["kind"] == POLICY.kind && value["spec"].is_object() => vec![value.clone()],
        Value::Object(fields) => fields.values().flat_map(policies_in).collect(),
        Value::Array(items) => items.iter().flat_map(policies_in).collect(),
        _ => Vec::new(),
    }
}

/// Each is named after its file.
fn read_corpus(ctx: &TestContext) -> Result<Vec<Value>> {
    let mut policies = Vec::new();
    for path in corpus_files()? {
        let [policy] = &policies_in(&read_yaml(&path)?.into())[..] else {
            bail!("{path:?} has not one policy")
        };
        let mut policy = policy.clone().with(json!({"status": null}));
        let name = path.file_stem().and_then(|stem| stem.to_str());
        let Value::Object(metadata) = policy["metadata"].take() else {
            bail!("{path:?} has no metadata")
        };
        let kept =
            json!({"labels": metadata.get("labels"), "annotations": metadata.get("annotations")});
        policies.push(
            policy.with(json!({"metadata": kept.with(json!({"name": name, "namespace": ctx.ns}))})),
        );
    }
    policies.sort_by(|a, b| a.name().cmp(b.name()));
    Ok(policies)
}

/// Gives the cluster the catalogs, namespaces and template inputs that the policies count on.
async fn create_prerequisites(ctx: &TestContext, policies: &[Value]) -> Result<()> {
    let mut catalogs = BTreeMap::<_, BTreeSet<_>>::new();
    for subscription in policies
        .iter()
        .map(|policy| &policy["spec"]["subscription"])
    {
        let stated = |field| {
            Some(subscription.text(field)).filter(|text| !text.is_empty() && !text.contains("{{"))
        };
        let catalog = (
            stated("/sourceNamespace").unwrap_or(GLOBAL_NAMESPACE),
            stated("/source").unwrap_or("global"),
        );
        catalogs
            .entry(catalog)
            .or_default()
            .extend(stated("/name").zip(stated("/channel").or(Some("stable"))));
        for namespace in stated("/namespace").into_iter().chain([catalog.0]) {
            ctx.create_namespace(namespace).await?;
            // What is under test is the policies' evaluation, not their install.
            ctx.olm().pause(namespace).await;
        }
    }
    for ((namespace, name), packages) in catalogs {
        let bundles = packages.into_iter().map(|(package, channel)| {
            Package::new(package)
                .bundle("1.0.0")
                .in_channel(channel)
                .suggests_namespace(&ctx.ns)
        });
        ctx.olm()
            .publish(Catalog::new(namespace, name).with_bundles(bundles))
            .await?;
    }
    ctx.olm().pause(&ctx.ns).await;
    ctx.apply(
        &CONFIG_MAP
            .object("default", "operator-config")
            .with(json!({"data": {"namespace": ctx.ns}})),
    )
    .await?;
    ctx.install_crds(&[schemaless_crd(CLUSTER_CLAIM).spec(json!({"scope": "Cluster"}))])
        .await?;
    for (name, value) in [
        ("openshiftversion-major-minor", "4.19"),
        ("product.open-cluster-management.io", "OpenShift"),
    ] {
        ctx.apply(&CLUSTER_CLAIM.object("", name).spec(json!({"value": value})))
            .await?;
    }
    Ok(())
}

async fn accepts(ctx: &TestContext, policy: &Value) -> Result<bool> {
    let path = format!(
        "{}?dryRun=All&fieldValidation=Strict",
        Kind::of(policy).path(&ctx.ns, "")
    );
    match ctx.call("POST", &path, policy).await {
        Err(error) if matches!(refusal_code(&error), Some(400 | 422)) => Ok(false),
        answer => answer.map(|_| true),
    }
}

async fn every_policy_that_the_peers_crd_accepts_is_accepted_and_evaluated(
    ctx: TestContext,
) -> Result<()> {
    // Under another group, the two CRDs can stand side by side.
    let peers = peer_crd::real()?.named(&format!("operatorpolicies.{PEER_GROUP}"));
    ctx.install_crds(&[peers.spec(json!({"group": PEER_GROUP}))])
        .await?;
    let (mut waiting, mut refused) = (Vec::new(), Vec::new());
    for policy in read_corpus(&ctx)? {
        let theirs = policy
            .clone()
            .with(json!({"apiVersion": format!("{PEER_GROUP}/v1beta1")}));
        let accepted = accepts(&ctx, &theirs).await?;
        assert_eq!(accepts(&ctx, &policy).await?, accepted, "{}", policy.name());
        if accepted {
            waiting.push(policy)
        } else {
            refused.push(policy.name().to_owned())
        }
    }
    assert_eq!(refused, REFUSED_BY_BOTH);
    create_prerequisites(&ctx, &waiting).await?;

    let mut invalid = BTreeMap::new();
    while !waiting.is_empty() {
        // Policies for one package would overlap, so they take turns.
        let mut packages = BTreeSet::new();
        let is_first =
            |policy: &mut Value| packages.insert(policy.text("/spec/subscription/name").to_owned());
        let round: Vec<_> = waiting.extract_if(.., is_first).collect();
        for policy in &round {
            ctx.create(policy).await?;
        }
        for policy in &round {
            let evaluated = ctx
                .until_policy(policy.name(), "evaluated", |_| true)
                .await?;
            assert_eq!(
                evaluated.condition(DEGRADED.0)["status"],
                "False",
                "{}",
                policy.name()
            );
            if !VALIDATED.is_met(&evaluated) {
                invalid.insert(
                    policy.name().to_owned(),
                    evaluated.condition(VALID.0).text("/message").to_owned(),
                );
            }
        }
        ctx.delete(POLICY, &ctx.ns, "").await?;
    }
    let as_expected = invalid.len() == INVALID_FILES.len()
        && INVALID_FILES.iter().all(|(file, words)| {
            invalid
                .get(*file)
                .is_some_and(|reason| reason.contains(words))
        });
    ensure!(as_expected, "these are invalid: {invalid:#?}");
    Ok(())
}
