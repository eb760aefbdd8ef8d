//! The guide's examples do what the guide says.

use std::fs;

use jiff::civil::Weekday;
use jiff::{SignedDuration, Timestamp};
use plangate_tests::*;

use crate::end_of;

pub fn all() -> Vec<Scenario> {
    scenarios![
        pin_a_version_and_share_its_namespace,
        follow_a_minor_release,
        upgrade_on_weekends,
        let_staging_go_first,
        go_after_another,
        let_a_fix_through,
        review_what_changes,
        stop_everything_in_an_incident,
    ]
}

fn guide() -> Result<String> {
    Ok(fs::read_to_string(repository().join("docs/guide.md"))?)
}

pub fn the_guide_shows_every_example_as_it_is() -> Result<()> {
    let (guide, mut shown) = (guide()?, 0);
    for entry in fs::read_dir(repository().join("examples"))? {
        let (name, text) =
            entry.map(|entry| (entry.file_name(), fs::read_to_string(entry.path())))?;
        let introduction = format!("(../examples/{}):\n\n```yaml\n", name.display());
        let (_, after) = guide
            .split_once(&introduction)
            .with_context(|| format!("{name:?} is not in the guide"))?;
        let block = after.split("```").next().unwrap_or_default();
        ensure!(
            text?.ends_with(block.trim_start_matches("spec:\n  # ...\n")),
            "the guide's {name:?} differs"
        );
        shown += 1;
    }
    assert_eq!(guide.matches("```yaml").count(), shown);
    Ok(())
}

/// Applies an example with this scenario's namespace, catalog and name for its package.
async fn apply_example(ctx: &TestContext, file: &str, package: &Package) -> Result<()> {
    let text = fs::read_to_string(repository().join(format!("examples/{file}.yaml")))?;
    let original = parse_yaml(&text)?[0]
        .text("/spec/subscription/name")
        .to_owned();
    let text = text
        .replace(&original, &package.name)
        .replace("example-catalog", &ctx.catalog().name);
    let here =
        json!({"metadata": {"namespace": ctx.ns}, "spec": {"subscription": {"namespace": ctx.ns}}});
    ctx.apply(&parse_yaml(&text)?.remove(0).with(here))
        .await
        .map(drop)
}

async fn pin_a_version_and_share_its_namespace(ctx: TestContext) -> Result<()> {
    let [acorn, cedar, dependency, neighbor] =
        ctx.packages(["acorn", "cedar", "dependency", "neighbor"]);
    ctx.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    apply_example(&ctx, "pin-a-version", &acorn).await?;
    ctx.installed(&acorn, "1.0.0").await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;

    ctx.publish([
        cedar.bundle("2.0.0").requires(&dependency, ">=1.0.0"),
        dependency.bundle("1.0.0"),
        neighbor.bundle("1.0.0"),
    ])
    .await?;
    apply_example(&ctx, "share-a-namespace", &cedar).await?;
    ctx.installed(&cedar, "2.0.0").await?;
    ctx.create(
        &ctx.subscription(&neighbor)
            .spec(json!({"installPlanApproval": "Automatic"})),
    )
    .await?;
    ctx.installed(&neighbor, "1.0.0").await?;
    ctx.publish([dependency.bundle("1.1.0"), neighbor.bundle("1.1.0")])
        .await?;
    ctx.installed(&dependency, "1.1.0").await?;
    ctx.installed(&neighbor, "1.1.0").await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn go_after_another(ctx: TestContext) -> Result<()> {
    let [larch] = ctx.packages(["larch"]);
    ctx.prepare([larch.bundle("1.0.0")]).await?;
    apply_example(&ctx, "go-after-another", &larch).await?;
    ctx.installed(&larch, "1.0.0").await?;
    ctx.publish([larch.bundle("1.1.0")]).await?;
    ctx.hold(&larch.name, "WaitsForOther", "soak")
        .await
        .map(drop)
}

async fn let_a_fix_through(ctx: TestContext) -> Result<()> {
    let [maple] = ctx.packages(["maple"]);
    ctx.prepare([maple.bundle("1.4.1")]).await?;
    apply_example(&ctx, "let-a-fix-through", &maple).await?;
    // The example's date will pass.
    ctx.edit_policy(
        &maple,
        json!({"expedite": {"until": "2999-01-05T00:00:00Z"}}),
    )
    .await?;
    ctx.installed(&maple, "1.4.1").await?;
    ctx.publish(maple.bundles(&["1.4.2", "1.4.3", "1.4.4"]))
        .await?;
    ctx.held(&maple.name, &maple.csv("1.4.4"), "TooYoung")
        .await
        .map(drop)
}

async fn follow_a_minor_release(ctx: TestContext) -> Result<()> {
    let [birch] = ctx.packages(["birch"]);
    ctx.prepare(birch.bundles(&["1.3.0", "1.4.0"])).await?;
    apply_example(&ctx, "follow-a-minor-release", &birch).await?;
    ctx.installed(&birch, "1.4.0").await?;
    ctx.publish(birch.bundles(&["1.4.1", "1.4.2"])).await?;
    ctx.held(&birch.name, &birch.csv("1.4.2"), "VersionNotAllowed")
        .await?;
    ctx.publish([
        birch.bundle("1.4.3-rhodf").skips(&birch.csv("1.4.1")),
        birch.bundle("1.5.0"),
    ])
    .await?;
    ctx.installed(&birch, "1.4.3-rhodf").await?;
    ctx.held(&birch.name, &birch.csv("1.5.0"), "VersionNotAllowed")
        .await?;
    ctx.never_released(&[&birch.csv("1.4.2"), &birch.csv("1.5.0")])
        .await
}

/// Installs 1.0.0 under an example, and then offers 1.1.0.
async fn offer_an_upgrade(ctx: &TestContext, example: &str) -> Result<Package> {
    let [tree] = ctx.packages(["tree"]);
    ctx.prepare([tree.bundle("1.0.0")]).await?;
    apply_example(ctx, example, &tree).await?;
    ctx.installed(&tree, "1.0.0").await?;
    ctx.publish([tree.bundle("1.1.0")]).await?;
    Ok(tree)
}

/// Whether the upgrade waits depends on when the test runs; either outcome is checked against the
/// clock.
async fn upgrade_on_weekends(ctx: TestContext) -> Result<()> {
    let opens = |at: Timestamp| {
        let local = at.in_tz("Europe/Berlin").expect("the zone is bundled");
        [Weekday::Saturday, Weekday::Sunday].contains(&local.weekday())
            && (local.hour(), local.minute()) == (22, 0)
    };
    let is_open =
        |at: Timestamp| (0..240).any(|minutes| opens(at - SignedDuration::from_mins(minutes)));
    let start = Timestamp::now();
    let tree = offer_an_upgrade(&ctx, "upgrade-on-weekends").await?;
    let decided = |policy: &Value| {
        policy["status"]["installedCSV"] == tree.csv("1.1.0")
            || policy["status"]["holds"][0]["reason"] == "OutsideWindow"
    };
    let policy = ctx
        .until_policy(&tree.name, "upgraded or waiting", decided)
        .await?;
    let open = [start, Timestamp::now()].map(is_open);
    match policy.items("/status/holds") {
        [] => ensure!(open.contains(&true), "it upgraded outside the window"),
        [hold, ..] => {
            let until = end_of(hold)?;
            ensure!(
                open.contains(&false)
                    && opens(until)
                    && start.duration_until(until).as_hours() < 6 * 24,
                "{hold}"
            );
        }
    }
    Ok(())
}

async fn let_staging_go_first(ctx: TestContext) -> Result<()> {
    let tree = offer_an_upgrade(&ctx, "let-staging-go-first").await?;
    let offered: Timestamp = ctx
        .pending_plan(&[&tree.csv("1.1.0")])
        .await?
        .text("/metadata/creationTimestamp")
        .parse()?;
    let hold = ctx.held(&tree.name, &tree.csv("1.1.0"), "TooYoung").await?;
    assert_eq!(end_of(&hold)?, offered + SignedDuration::from_hours(72));
    ctx.never_released(&[&tree.csv("1.1.0")]).await
}

async fn stop_everything_in_an_incident(ctx: TestContext) -> Result<()> {
    let (guide, [acorn]) = (
        guide()?.replace(" operators ", &format!(" {} ", ctx.ns)),
        ctx.packages(["acorn"]),
    );
    let commands = guide
        .lines()
        .filter(|line| line.starts_with("kubectl annotate"));
    let commands: Vec<Vec<_>> = commands
        .map(|line| line.split(' ').skip(1).collect())
        .collect();
    let [pause, resume] = &commands[..] else {
        bail!("the guide has other commands: {commands:?}")
    };
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.policy(&acorn), &acorn, "1.0.0").await?;
    ctx.until_subscription(&acorn, "Automatic", |s| {
        s["spec"]["installPlanApproval"] == "Automatic"
    })
    .await?;
    ctx.kubectl(pause).await?;
    ctx.until_subscription(&acorn, "Manual", |s| {
        s["spec"]["installPlanApproval"] == "Manual"
    })
    .await?;
    ctx.publish(acorn.bundles(&["1.1.0", "1.2.0"])).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "Paused").await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    ctx.approve(&ctx.pending_plan(&[&acorn.csv("1.1.0")]).await?)
        .await?;
    ctx.held(&acorn.name, &acorn.csv("1.2.0"), "Paused").await?;
    ctx.kubectl(resume).await?;
    ctx.installed(&acorn, "1.2.0").await
}

async fn review_what_changes(ctx: TestContext) -> Result<()> {
    let [maple] = ctx.packages(["maple"]);
    ctx.prepare([maple.bundle("1.0.0")]).await?;
    apply_example(&ctx, "review-what-changes", &maple).await?;
    ctx.installed(&maple, "1.0.0").await?;
    ctx.publish([maple.bundle("1.1.0").reads("secrets")])
        .await?;
    ctx.held(&maple.name, &maple.csv("1.1.0"), "NeedsReview")
        .await?;
    ctx.edit_policy(&maple, json!({"reviewed": [maple.csv("1.1.0")]}))
        .await?;
    ctx.installed(&maple, "1.1.0").await
}
