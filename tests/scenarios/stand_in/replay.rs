//! Plays each action of a recording's timeline against the stand-in, and expects each of its
//! snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use plangate_tests::objects::planned_csvs;
use plangate_tests::*;

/// One for each recording that has a timeline. The others hold snapshots only.
pub fn all() -> Vec<Scenario> {
    let mut scenarios = Vec::new();
    for folder in files_in(&repository().join("tests/recordings")).expect("the recordings") {
        if folder.join("timeline.txt").exists() {
            let name = folder.file_name().unwrap_or_default().display();
            let name = format!("it_does_what_olm_did_in::{name}");
            scenarios.push(Scenario::new(name, async move |ctx| {
                replay(&ctx, &folder).await
            }));
        }
    }
    assert!(scenarios.len() >= 45, "recordings are missing");
    scenarios
}

async fn replay(ctx: &TestContext, folder: &Path) -> Result<()> {
    let timeline = std::fs::read_to_string(folder.join("timeline.txt"))?;
    let mut player = Player {
        ctx,
        folder,
        timeline: &timeline,
        snapshots: 0,
    };
    ctx.olm().set_pace(&ctx.ns, Duration::ZERO).await;
    ctx.olm().pause(&ctx.ns).await;
    let parts: Vec<_> = timeline.split(" ## ").skip(1).collect();
    for (index, part) in parts.iter().enumerate() {
        let action = part.lines().next().unwrap_or_default().trim();
        player
            .act(action)
            .await
            .with_context(|| action.to_owned())?;
        // Subscriptions with no plan between them reached OLM together.
        let subscribes = |part: &&str| part.starts_with("create Subscription");
        if !(subscribes(part) && parts.get(index + 1).is_some_and(subscribes))
            || part.contains("ADDED InstallPlan")
        {
            ctx.olm().settle(&ctx.ns).await?;
        }
    }
    ensure!(player.snapshots > 0, "nothing was compared");
    Ok(())
}

struct Player<'a> {
    ctx: &'a TestContext,
    folder: &'a Path,
    timeline: &'a str,
    snapshots: usize,
}

impl Player<'_> {
    async fn act(&mut self, action: &str) -> Result<()> {
        let ctx = self.ctx;
        let (words, body) = action.split_at(action.find('{').unwrap_or(action.len()));
        let body: Value = if body.is_empty() {
            json!({})
        } else {
            serde_json::from_str(body)?
        };
        match words.split_whitespace().collect::<Vec<_>>()[..] {
            ["snapshot", file] => self.expect(file),
            ["CatalogSource", source, "serves", file] => {
                let catalog = Catalog::new(&ctx.ns, source.trim_start_matches("olm/"));
                ctx.olm()
                    .publish(catalog.with_documents(&read_yaml(self.folder.join(file))?))
                    .await
            }
            ["create", "OperatorGroup", name] => ctx
                .create(&objects::operator_group(&ctx.ns).named(name))
                .await
                .map(drop),
            ["create", "Subscription", name, approval] => {
                let package = Package::new(name.trim_end_matches("-sub"));
                let subscription =
                    objects::subscription(&ctx.ns, &package, &Catalog::new(&ctx.ns, "lab"))
                        .named(name);
                ctx.create(
                    &subscription
                        .spec(json!({"installPlanApproval": approval}))
                        .spec(body),
                )
                .await
                .map(drop)
            }
            [
                "create",
                "a",
                "plan",
                "with",
                "only",
                csvs,
                "taken",
                "from",
                plan,
            ] => self.split(plan, csvs).await,
            [verb @ ("patch" | "patch-status" | "delete"), object] => {
                let (resource, name) = object.split_once('/').context("no name")?;
                let mut kinds = [PLAN, SUBSCRIPTION, CSV, OPERATOR_GROUP].into_iter();
                let kind = kinds
                    .find(|kind| kind.plural() == resource)
                    .context("an unknown kind")?;
                let name = match kind {
                    PLAN => self.plan(name)?.name().to_owned(),
                    _ => name.replace("-lab-olm", &format!("-lab-{}", ctx.ns)),
                };
                match verb {
                    "delete" => ctx.delete(kind, &ctx.ns, &name).await,
                    "patch-status" => ctx.patch_status(kind, &ctx.ns, &name, body).await.map(drop),
                    _ => ctx
                        .patch(
                            kind,
                            &ctx.ns,
                            &name,
                            body.with(json!({"metadata": {"resourceVersion": null}})),
                        )
                        .await
                        .map(drop),
                }
            }
            ["the", "hold", ..] | ["(still", ..] | [_, _, "was", "written", ..] => Ok(()),
            _ => bail!("an unknown action"),
        }
    }

    /// Our plan that stands for a recorded one: of the same generation and maker.
    fn plan(&self, recorded: &str) -> Result<Arc<Value>> {
        let (_, after) = self
            .timeline
            .split_once(&format!("ADDED InstallPlan {recorded} gen="))
            .context("no such plan")?;
        let generation: u64 = after.split(' ').next().unwrap_or_default().parse()?;
        let is_part = |name: &str| name.starts_with("part-");
        let mut plans = self
            .ctx
            .env
            .informer
            .objects(PLAN, &self.ctx.ns)
            .into_iter();
        plans
            .find(|plan| {
                plan["spec"]["generation"] == generation
                    && is_part(plan.name()) == is_part(recorded)
            })
            .context("the stand-in has no such plan")
    }

    async fn split(&self, recorded: &str, csvs: &str) -> Result<()> {
        let (source, csvs) = (
            self.plan(recorded)?,
            csvs.split_terminator(',').collect::<Vec<_>>(),
        );
        let chosen = |list, key| {
            Vec::from_iter(
                source
                    .items(list)
                    .iter()
                    .filter(|item| csvs.contains(&item.text(key))),
            )
        };
        let (steps, lookups) = (
            chosen("/status/plan", "/resolving"),
            chosen("/status/bundleLookups", "/identifier"),
        );
        let part = PLAN.object(&self.ctx.ns, &format!("part-{}", source.name())).with(json!({
            "metadata": {"ownerReferences": source["metadata"]["ownerReferences"]},
            "spec": source["spec"].clone().with(json!({"clusterServiceVersionNames": csvs})),
            "status": {"phase": "RequiresApproval", "catalogSources": ["lab"], "plan": steps, "bundleLookups": lookups},
        }));
        self.ctx.create(&part).await.map(drop)
    }

    fn expect(&mut self, file: &str) -> Result<()> {
        let (ctx, recorded) = (self.ctx, read_yaml(self.folder.join(file))?);
        if recorded[0]
            .items("/items")
            .iter()
            .all(|object| object["kind"] == "ConfigMap")
        {
            return Ok(());
        }
        // Elsewhere, CSVs fail over each other's CRDs, which the stand-in does not play.
        let with_phases = self
            .folder
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with("failed-"));
        let expected = digest(recorded[0].items("/items"), with_phases);
        let objects = [SUBSCRIPTION, PLAN, CSV]
            .map(|kind| ctx.env.informer.objects(kind, &ctx.ns))
            .concat();
        let actual = digest(
            &objects
                .into_iter()
                .map(Arc::unwrap_or_clone)
                .collect::<Vec<_>>(),
            with_phases,
        );
        let (missing, surplus) = (&expected - &actual, &actual - &expected);
        ensure!(
            actual == expected,
            "OLM had {missing:#?}, the stand-in has {surplus:#?}"
        );
        self.snapshots += 1;
        Ok(())
    }
}

/// What a controller reads of each object, without what is random or differs between namespaces.
fn digest(objects: &[Value], with_phases: bool) -> BTreeSet<String> {
    let of = |kind: Kind<'static>| {
        objects
            .iter()
            .filter(move |object| object["kind"] == kind.kind)
    };
    let plans: BTreeMap<_, _> = of(PLAN)
        .map(|plan| (plan.name(), &plan["spec"]["generation"]))
        .collect();
    let subscriptions = of(SUBSCRIPTION).map(|s| {
        let fields = [
            "/spec/name",
            "/spec/channel",
            "/spec/installPlanApproval",
            "/spec/startingCSV",
        ];
        let states = [
            "/status/state",
            "/status/currentCSV",
            "/status/installedCSV",
        ];
        let plan = plans.get(s.text("/status/installPlanRef/name"));
        let (failed, generated) = (
            s.condition("ResolutionFailed").text("/reason"),
            s.annotation("olm.generated-by").is_some(),
        );
        format!(
            "{:?} {:?} plan {plan:?} generated={generated} {failed}",
            fields.map(|f| s.text(f)),
            states.map(|f| s.text(f))
        )
    });
    let csvs = of(CSV).map(|csv| {
        format!(
            "CSV {} {} replaces {:?}",
            csv.name(),
            if with_phases {
                csv.text("/status/phase")
            } else {
                ""
            },
            csv.text("/spec/replaces")
        )
    });
    subscriptions
        .chain(csvs)
        .chain(of(PLAN).map(plan_digest))
        .collect()
}

fn plan_digest(plan: &Value) -> String {
    let steps = plan
        .items("/status/plan")
        .iter()
        .map(|step| &step["resource"]);
    let read: BTreeSet<_> = (steps
        .filter(|resource| [CSV.kind, SUBSCRIPTION.kind].contains(&resource.text("/kind"))))
    .map(|resource| {
        let manifest: Value = serde_json::from_str(resource.text("/manifest")).unwrap_or_default();
        let text = manifest
            .annotation("operatorframework.io/properties")
            .unwrap_or(manifest.text("/properties"));
        let properties: Value = serde_json::from_str(text).unwrap_or_default();
        let properties: BTreeSet<_> = properties
            .items("/properties")
            .iter()
            .map(Value::to_string)
            .collect();
        let fields = [
            "/kind",
            "/replaces",
            "/spec/replaces",
            "/spec/startingCSV",
            "/spec/channel",
        ]
        .map(|f| manifest.text(f));
        format!(
            "{} {fields:?} {}",
            resource.text("/sourceName"),
            Vec::from_iter(properties).concat()
        )
    })
    .collect();
    let (spec, lookups) = (&plan["spec"], plan.items("/status/bundleLookups").len());
    let state = format!(
        "{} approved={} {}",
        spec["approval"],
        spec["approved"],
        plan.text("/status/phase")
    );
    format!(
        "plan {} {state} {:?} {lookups} lookups {read:?}",
        spec["generation"],
        planned_csvs(plan)
    )
    .replace(['\\', '"'], "")
}
