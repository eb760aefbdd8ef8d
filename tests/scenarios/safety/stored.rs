//! What earlier releases stored opens whole.

use std::collections::HashMap;
use std::time::Duration;

use plangate_tests::*;

pub fn all() -> Vec<Scenario> {
    scenarios![format_1_opens_with_the_same_holds_ages_and_history]
}

/// Creates the objects, in an order in which each UID is known before something refers to it.
async fn load(ctx: &TestContext, stored: &[Value]) -> Result<()> {
    let mut uids = HashMap::<String, String>::new();
    let renewed = |object: &Value, uids: &HashMap<String, String>| -> Result<Value> {
        let text = uids.iter().fold(object.to_string(), |text, (old, new)| {
            text.replace(old, new)
        });
        Ok(serde_json::from_str(&text)?)
    };
    let rank = |object: &&Value| {
        [NAMESPACE, SUBSCRIPTION, CSV]
            .iter()
            .position(|kind| *kind == Kind::of(object))
    };
    let mut ordered: Vec<_> = stored.iter().collect();
    ordered.sort_by_key(|object| rank(object).unwrap_or(usize::MAX));
    for object in &ordered {
        let fresh = json!({"metadata": {"uid": null, "resourceVersion": null}, "status": null});
        let created = ctx.create(&renewed(object, &uids)?.with(fresh)).await?;
        uids.extend(
            (!object.uid().is_empty()).then(|| (object.uid().to_owned(), created.uid().to_owned())),
        );
    }
    for object in ordered
        .into_iter()
        .filter(|object| object["status"].is_object())
    {
        let status = renewed(object, &uids)?["status"].take();
        ctx.patch_status(Kind::of(object), object.namespace(), object.name(), status)
            .await?;
    }
    Ok(())
}

async fn format_1_opens_with_the_same_holds_ages_and_history(ctx: TestContext) -> Result<()> {
    // The sample is moved to yesterday, so that its age of a year never runs out.
    let day = |time: jiff::Timestamp| time.strftime("%F").to_string();
    let taken: jiff::Timestamp = "2027-01-02T13:30:01Z".parse()?;
    let year = jiff::SignedDuration::from_hours(365 * 24);
    let yesterday = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24);
    let text = read_yaml(repository().join("tests/stored/format-1.yaml"))?
        .remove(0)
        .to_string();
    let moved = |part: &str| part.replace(&day(taken + year), &day(yesterday + year));
    let parts: Vec<_> = text.split(&day(taken)).map(moved).collect();
    let stored: Value = serde_json::from_str(&parts.join(&day(yesterday)))?;
    let of = |kind| {
        stored
            .items("/items")
            .iter()
            .filter(move |object| Kind::of(object) == kind)
    };
    ctx.olm().pause("operators").await;
    load(&ctx, stored.items("/items")).await?;
    let [operators, policies] = [
        TestContext::new(ctx.env.clone(), "operators", false).await?,
        TestContext::new(ctx.env.clone(), "default", false).await?,
    ];
    let mut catalog = Catalog::new("operators", "own");
    for (package, versions) in [
        ("acorn", "1.0.0 1.1.0"),
        ("birch", "1.0.0 1.1.0"),
        ("cedar", "1.0.0 1.0.1 1.1.0"),
        ("dill", "1.0.0"),
    ] {
        catalog.add(
            versions
                .split(' ')
                .map(|version| Package::new(package).bundle(version)),
        );
    }
    ctx.olm().publish(catalog).await?;

    let controller = ctx.start_controller(&[]).await?;
    eventually("a pass", || async {
        Ok(controller.metric("plangate_holds", &[]).await? == Some(3.0))
    })
    .await?;
    policies.quiet(Duration::from_secs(3)).await?;
    operators.quiet(Duration::from_secs(1)).await?;
    for before in of(POLICY) {
        let now = ctx.get(POLICY, "default", before.name()).await?;
        for field in ["holds", "compliant", "installedCSV", "pendingCSV"] {
            assert_eq!(
                now["status"][field],
                before["status"][field],
                "{field} of {}",
                before.name()
            );
        }
        // The sample has no CRDs, which makes one new record.
        assert_eq!(
            now.items("/status/history")[1..],
            before.items("/status/history")[..9],
            "{}",
            before.name()
        );
    }
    let offered: jiff::Timestamp = format!("{}T13:30:01Z", day(yesterday)).parse()?;
    let age = controller
        .metric("plangate_hold_age_seconds", &[("package", "birch")])
        .await?
        .context("no age")?;
    assert!((age - jiff::Timestamp::now().duration_since(offered).as_secs_f64()).abs() < 60.0);
    let writes = controller
        .proxy()
        .writes()
        .into_iter()
        .map(|seen| seen.target);
    let of_olm: Vec<_> = writes
        .filter(|to| !["operatorpolicies/status", "events", "configmaps"].contains(&&*to.resource))
        .collect();
    ensure!(of_olm.is_empty(), "{of_olm:?}");
    Ok(())
}
