//! One inspection, from the plan to its findings.

use plangate_api::olm::objection_to_upgrades;
use plangate_api::{Kind, ObjectKey};
use plangate_bundle::{Comparison, Content, Error, ObjectKind, Reader, Source, Targets, compare};
use plangate_resolver::{Findings, Obstacle, Upgrade};
use serde_json::{Value, json};

use super::last_plan::LastPlan;
use super::objects::{Gap, Objects, Stop};

pub struct Inspected {
    pub findings: Findings,
    /// `None` where the content could not be looked at.
    pub comparison: Option<Comparison>,
}

pub async fn inspect(
    objects: &impl Objects,
    last_plan: &LastPlan,
    upgrade: &Upgrade,
) -> Result<Inspected, Stop> {
    let mut inspection = Inspection {
        objects,
        upgrade,
        findings: Findings::default(),
    };
    let (content, condition, csv) = futures::join!(
        content(objects, last_plan, upgrade),
        running(objects, Kind::OperatorCondition, upgrade),
        running(objects, Kind::ClusterServiceVersion, upgrade),
    );
    let content = inspection.known(content)?;
    let condition = inspection.known(condition)?.flatten();
    inspection.findings.not_upgradeable = condition.as_ref().and_then(objection_to_upgrades);
    let comparison = match content {
        Some(new) => {
            let csv = inspection.known(csv)?.flatten();
            Some(inspection.compare(new, csv).await?)
        }
        None => None,
    };
    Ok(Inspected {
        findings: inspection.findings,
        comparison,
    })
}

/// The object that is named after the running CSV.
async fn running(
    objects: &impl Objects,
    kind: Kind,
    upgrade: &Upgrade,
) -> Result<Option<Value>, Gap> {
    let Some(running) = &upgrade.from else {
        return Ok(None);
    };
    let name = ObjectKey::new(&upgrade.key.plan.namespace, running);
    objects.get(kind, &name).await
}

async fn content(
    objects: &impl Objects,
    last_plan: &LastPlan,
    upgrade: &Upgrade,
) -> Result<Content, Gap> {
    let stop = |obstacle| Gap::Stop(Stop::Obstacle(obstacle));
    let Some(plan) = last_plan.get(objects, upgrade).await? else {
        return Err(stop(Obstacle::Request("its InstallPlan is gone".into())));
    };
    let reference = match Source::of(&plan, &upgrade.key.csv) {
        Ok(Source::Inline(content)) => return Ok(*content),
        Ok(Source::ConfigMap(reference)) => reference,
        Err(error) => return Err(Gap::Stop(error.into())),
    };
    drop(plan);
    let name = ObjectKey::new(&reference.namespace, &reference.name);
    let Some(config_map) = objects.get(Kind::ConfigMap, &name).await? else {
        return Err(stop(Obstacle::ContentGone(name)));
    };
    match reference.read_within(&config_map, objects.room().unwrap_or(usize::MAX)) {
        Ok(content) => Ok(content),
        Err(Error::Gone { .. }) => Err(stop(Obstacle::ContentGone(name))),
        Err(Error::BundleTooLarge) if objects.room().is_some() => Err(Gap::Stop(Stop::NoRoom)),
        Err(error) => Err(Gap::Stop(error.into())),
    }
}

struct Inspection<'a, O> {
    objects: &'a O,
    upgrade: &'a Upgrade,
    findings: Findings,
}

impl<O: Objects> Inspection<'_, O> {
    /// The answer, or `None` with a note in the findings.
    fn known<T>(&mut self, answer: Result<T, Gap>) -> Result<Option<T>, Stop> {
        match answer {
            Ok(answer) => Ok(Some(answer)),
            Err(Gap::Stop(stop)) => Err(stop),
            Err(Gap::Unchecked(what)) => {
                if !self.findings.unchecked.contains(&what) {
                    self.findings.unchecked.push(what);
                }
                Ok(None)
            }
        }
    }

    async fn compare(&mut self, new: Content, csv: Option<Value>) -> Result<Comparison, Stop> {
        let old = self.installed(&new, csv).await?;
        let Upgrade { key, targets, .. } = self.upgrade;
        let comparison = compare(&old, &new, Targets::of(targets));
        drop((old, new));

        let summary = comparison.summary();
        let mut failures = summary.failures;
        let needs = summary.prerequisites;
        failures.extend(needs.check_install_mode(&key.plan.namespace, targets));
        if needs.depend_on_kubernetes()
            && let Some(running) = self.known(self.objects.kubernetes_version().await)?
        {
            failures.extend(needs.check_kubernetes(&running));
        }
        for version in &comparison.versions_to_validate {
            let rejected = self.known(self.objects.first_rejected(version).await)?;
            failures.extend(rejected.flatten());
        }
        self.findings.failures = failures;
        self.findings.digest = Some(summary.digest);
        self.findings.changes = summary.review;
        Ok(comparison)
    }

    /// What the new content would replace. An object that is not there covers nothing, so all that
    /// the new one has counts as added.
    async fn installed(&mut self, new: &Content, csv: Option<Value>) -> Result<Content, Stop> {
        let Upgrade { key, from, .. } = self.upgrade;
        let here = |name| ObjectKey::new(&key.plan.namespace, name);
        let name = from.as_deref().unwrap_or("(not installed)");
        let stub = || json!({"kind": "ClusterServiceVersion", "metadata": {"name": name}});
        let mut reader = Reader::installed();
        reader.add_object(csv.unwrap_or_else(stub))?;

        for (kind, name) in new.objects() {
            let everywhere = ObjectKey::cluster_scoped(name);
            let (kind, name) = match kind {
                ObjectKind::CustomResourceDefinition => {
                    (Kind::CustomResourceDefinition, everywhere)
                }
                ObjectKind::ClusterRole => (Kind::ClusterRole, everywhere),
                ObjectKind::ClusterRoleBinding => (Kind::ClusterRoleBinding, everywhere),
                ObjectKind::Role => (Kind::Role, here(name)),
                ObjectKind::RoleBinding => (Kind::RoleBinding, here(name)),
            };
            if let Some(object) = self.get(kind, &name).await? {
                reader.add_object(object)?;
            }
        }
        Ok(reader.finish()?)
    }

    async fn get(&mut self, kind: Kind, name: &ObjectKey) -> Result<Option<Value>, Stop> {
        Ok(self.known(self.objects.get(kind, name).await)?.flatten())
    }
}
