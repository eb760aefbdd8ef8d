//! An operator as large as the largest real one that we know of, waiting in many namespaces.

use plangate_tests::*;

use crate::fleet::{INSTALLED, Operator, POLICIES, Tenant, UPGRADE};
use crate::wire::{self, concurrently};

/// Past those of any fleet, and not one of the heavy ones.
const INDEX: usize = 200_001;
const CRDS: usize = 6;

fn operators(count: usize) -> impl Iterator<Item = Operator> {
    (0..count).map(|number| Operator::new(INDEX, &format!("large-{number:04}")))
}

/// Each has 1.1 MiB as YAML, and the upgrade adds a field.
fn crds(version: &str) -> Vec<Value> {
    let object = |count, field: &dyn Fn(usize) -> Value| {
        let properties: Value = (0..count)
            .map(|at| (format!("field{at}"), field(at)))
            .collect();
        json!({"type": "object", "properties": properties})
    };
    let text =
        |at| format!("Field {at} says how the widget is run, and may be left out. ").repeat(3);
    let leaf = |at| json!({"type": "string", "description": text(at)});
    let mut spec = object(18, &|_| object(20, &|_| object(11, &leaf)));
    if version == UPGRADE {
        spec["properties"]["added"] = leaf(0);
    }
    let mut crds = Vec::new();
    for number in 0..CRDS {
        let kind = format!("Part{number}");
        let mut crd = schemaless_crd(Kind::new("large.example.com/v1", &kind));
        let schema = json!({"type": "object", "properties": {"spec": spec}});
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema;
        crds.push(crd);
    }
    crds
}

/// The bundle's files. The upgrade reads Secrets.
pub fn files(version: &str) -> Result<Vec<Vec<u8>>> {
    let resource = if version == UPGRADE {
        "secrets"
    } else {
        "pods"
    };
    let bundle = Operator::new(INDEX, "")
        .package
        .bundle(version)
        .reads(resource);
    let mut files = Vec::new();
    for manifest in [bundle.csv_object("placeholder")]
        .into_iter()
        .chain(crds(version))
    {
        files.push(serde_yaml::to_string(&manifest)?.into_bytes());
    }
    Ok(files)
}

/// Each upgrade waits behind a pin, so that nothing is read yet.
pub async fn install(api: &Api, count: usize) -> Result<()> {
    for crd in crds(INSTALLED) {
        api.create(&crd).await?;
    }
    let name = Operator::new(INDEX, "").upgrade();
    api.create(&config_map_of(GLOBAL_NAMESPACE, &name, files(UPGRADE)?))
        .await?;
    concurrently(operators(count), |operator| async move {
        let tenant = Tenant::from(operator);
        let operator = &tenant.operators[0];
        api.create_namespace(&tenant.namespace).await?;
        api.create(&tenant.group()).await?;
        api.create(&operator.csv()).await?;
        let plan = api.create(&tenant.plan()).await?;
        api.create(
            &operator
                .subscription()
                .with(json!({"status": operator.waiting(&plan)})),
        )
        .await?;
        let policy = operator
            .policy()
            .named(&tenant.namespace)
            .with(operator.pin(&[INSTALLED]));
        api.create(&policy.spec(json!({"review": ["SensitivePermissions"]})))
            .await
            .map(drop)
    })
    .await
}

pub async fn allow(api: &Api, count: usize) -> Result<()> {
    concurrently(operators(count), |operator| async move {
        let patch = operator.pin(&[INSTALLED, UPGRADE]);
        api.patch(POLICY, POLICIES, &operator.namespace, patch)
            .await
            .map(drop)
    })
    .await
}

pub async fn held_for_review(api: &Api) -> Result<usize> {
    let policies = wire::list::<Value>(api, &POLICY.path(POLICIES, ""))
        .await?
        .items;
    let is_held = |policy: &&Value| policy.text("/status/holds/0/reason") == "NeedsReview";
    Ok(policies.iter().filter(is_held).count())
}
