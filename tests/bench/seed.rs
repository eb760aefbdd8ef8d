//! etcd's data for a fleet with every upgrade waiting. It is written once and copied for each
//! trial.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use plangate_tests::*;

use crate::fleet::{Fleet, Operator, Tenant, marks};
use crate::wire::concurrently;

/// The folder with a fleet's data, made unless an earlier run left it in `cache`.
pub async fn data(fleet: Fleet, cache: &Path) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    let (tenant, real_crds) = (&fleet.tenants()[0], OlmCrds::strictest() == OlmCrds::Real);
    let operator = &tenant.operators[0];
    let samples = json!([
        tenant.plan(),
        operator.csv(),
        subscription(fleet, operator),
        operator.deployment(),
        fleet.copied_csv(0)
    ]);
    (fleet, real_crds, samples.to_string()).hash(&mut hasher);
    let folder = cache.join(format!(
        "{}-{}-{:016x}",
        fleet.size,
        fleet.copies,
        hasher.finish()
    ));
    if !folder.exists() {
        eprintln!("seeding {}", folder.display());
        std::fs::create_dir_all(cache)?;
        let draft = tempfile::tempdir_in(cache)?;
        let options = ClusterOptions {
            olm_crds: OlmCrds::Absent,
            ..Default::default()
        };
        let cluster = Cluster::start_on(&options, Some(draft.path())).await?;
        fill(&cluster, fleet).await?;
        cluster.shut_down().await?;
        std::fs::rename(draft.path(), &folder)?;
    }
    Ok(folder)
}

async fn fill(api: &Api, fleet: Fleet) -> Result<()> {
    // Without the status subresource, one write stores an object and its status.
    let crds = OlmCrds::strictest().manifests()?;
    let mut plain = crds.clone();
    for version in plain
        .iter_mut()
        .flat_map(|crd| crd["spec"]["versions"].as_array_mut())
        .flatten()
    {
        *version = version.take().with(json!({"subresources": null}));
    }
    api.install_crds(&plain).await?;
    concurrently(&fleet.tenants(), |tenant| {
        fill_namespace(api, fleet, tenant)
    })
    .await?;
    concurrently(0..fleet.copies, |index| async move {
        store(api, &fleet.copied_csv(index)).await.map(drop)
    })
    .await?;
    concurrently(&crds, |crd| async { api.apply(crd).await.map(drop) }).await
}

async fn fill_namespace(api: &Api, fleet: Fleet, tenant: &Tenant) -> Result<()> {
    api.create_namespace(&tenant.namespace).await?;
    store(api, &tenant.group()).await?;
    let plan = store(api, &tenant.plan()).await?;
    for operator in &tenant.operators {
        store(api, &operator.csv()).await?;
        store(
            api,
            &subscription(fleet, operator).with(json!({"status": operator.waiting(&plan)})),
        )
        .await?;
        api.create(&operator.deployment()).await?;
    }
    Ok(())
}

/// In a crowded namespace it is labeled already: some controllers reconsider every neighbor for
/// each label that they add.
fn subscription(fleet: Fleet, operator: &Operator) -> Value {
    operator.subscription().with(if fleet.crowded {
        marks(&operator.package.name)
    } else {
        json!({})
    })
}

async fn store(api: &Api, object: &Value) -> Result<Value> {
    api.call(
        "POST",
        &Kind::of(object).path(object.namespace(), ""),
        object,
    )
    .await
}
