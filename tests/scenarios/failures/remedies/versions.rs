//! Holds by a policy's own rules.

use plangate_tests::*;

use super::{ends_at, pin, upgrade_under};
use crate::wait_out;

const ALLOW: &str = "add {} to spec.versions of {}, or let its spec.versionRange include {}";

/// Opens in two hours, for one.
fn closed_window() -> Value {
    let start = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(2);
    json!([{"start": start.strftime("%H:%M").to_string(), "duration": "1h"}])
}

pub async fn unlisted(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, pin).await?;
    let [csv, policy, _] = says(
        &ctx.hold(&acorn.name, "VersionNotAllowed", "1.1.0").await?,
        ALLOW,
    )?;
    ctx.allow_in(&policy, &csv).await?;
    ends_at(&ctx, &acorn, "1.1.0").await?;

    ctx.publish([acorn.bundle("1.2.0")]).await?;
    let [_, policy, version] = says(
        &ctx.hold(&acorn.name, "VersionNotAllowed", "1.2.0").await?,
        ALLOW,
    )?;
    ctx.set_in(&policy, json!({"versionRange": version}))
        .await?;
    ends_at(&ctx, &acorn, "1.2.0").await
}

pub async fn pinned_to_what_the_channel_lacks(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.apply(&ctx.pinned(&acorn, &["0.9.0"])).await?;
    let lacking = format!(
        "lists {}, which the channel does not have",
        acorn.csv("0.9.0")
    );
    let [csv, policy, _] = says(
        &ctx.hold(&acorn.name, "VersionNotAllowed", &lacking).await?,
        ALLOW,
    )?;
    ctx.allow_in(&policy, &csv).await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn several_causes(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, |acorn| {
        pin(acorn).with(json!({"upgradeApproval": "None", "minimumAge": "3d"}))
    })
    .await?;
    let all = format!(
        "{ALLOW}; then set spec.upgradeApproval of {{}} to Automatic; then wait, or lower spec.minimumAge of {{}}"
    );
    let [csv, listing, _, approving, aging] =
        says(&ctx.hold(&acorn.name, "VersionNotAllowed", "").await?, &all)?;
    ctx.allow_in(&listing, &csv).await?;
    ctx.set_in(&approving, json!({"upgradeApproval": "Automatic"}))
        .await?;
    ctx.set_in(&aging, json!({"minimumAge": "1s"})).await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn banned(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, |_| json!({"versionRange": "1.x !=1.1.0"})).await?;
    ctx.publish([acorn.bundle("1.2.0")]).await?;
    let hold = ctx
        .hold(
            &acorn.name,
            "VersionNotAllowed",
            "1.2.0 is, but OLM has to pass through",
        )
        .await?;
    let [csv] = says(
        &hold,
        "wait for a release that skips {}; plangate then has OLM plan again",
    )?;
    ctx.publish([acorn.bundle("1.3.0").skip_range("<1.3.0")])
        .await?;
    ends_at(&ctx, &acorn, "1.3.0").await?;
    ctx.never_released(&[&csv]).await
}

pub async fn jumps_over_allowed_versions(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.4.0")]).await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"versionRange": "1.4.x"})),
        &acorn,
        "1.4.0",
    )
    .await?;
    ctx.publish([
        acorn.bundle("1.4.1"),
        acorn.bundle("1.5.0").skip_range("<1.5.0"),
    ])
    .await?;
    let hold = ctx
        .hold(
            &acorn.name,
            "NoUpgradePath",
            &format!("past the allowed {}", acorn.csv("1.4.1")),
        )
        .await?;
    let words = "have the catalog's publisher add a channel that ends at {}, and set spec.subscription.channel of {} to it";
    let [head, _] = says(&hold, words)?;
    ctx.publish(
        [
            acorn.bundle("1.4.0"),
            acorn.bundle("1.4.1").csv_named(&head),
        ]
        .map(|it| it.in_channel("stable-1.4")),
    )
    .await?;

    let hold = ctx.hold(&acorn.name, "NoUpgradePath", "stable-1.4").await?;
    let [policy, channel] = says(&hold, "set spec.subscription.channel of {} to {}")?;
    ctx.set_in(&policy, json!({"subscription": {"channel": channel}}))
        .await?;
    ends_at(&ctx, &acorn, "1.4.1").await
}

pub async fn upgrades_disabled(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, |_| json!({"upgradeApproval": "None"})).await?;
    let [policy] = says(
        &ctx.hold(&acorn.name, "UpgradesDisabled", "").await?,
        "set spec.upgradeApproval of {} to Automatic",
    )?;
    ctx.set_in(&policy, json!({"upgradeApproval": "Automatic"}))
        .await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn too_young(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, |_| json!({"minimumAge": "3d"})).await?;
    let hold = ctx.hold(&acorn.name, "TooYoung", "").await?;
    let [policy] = says(&hold, "wait, or lower spec.minimumAge of {}")?;
    ctx.set_in(&policy, json!({"minimumAge": "1s"})).await?;
    ends_at(&ctx, &acorn, "1.1.0").await?;

    ctx.set_in(&policy, json!({"minimumAge": "20s"})).await?;
    ctx.publish([acorn.bundle("1.2.0")]).await?;
    wait_out(&ctx.hold(&acorn.name, "TooYoung", "1.2.0").await?).await?;
    ends_at(&ctx, &acorn, "1.2.0").await
}

pub async fn of_age_outside_a_window(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(
        &ctx,
        |_| json!({"minimumAge": "1h", "upgradeWindows": closed_window()}),
    )
    .await?;
    let hold = ctx.hold(&acorn.name, "TooYoung", "upgrade window").await?;
    let [policy] = says(
        &hold,
        "wait, or lower spec.minimumAge and change spec.upgradeWindows of {}",
    )?;
    ctx.set_in(&policy, json!({"minimumAge": "1s", "upgradeWindows": null}))
        .await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn outside_a_window(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, |_| json!({"upgradeWindows": closed_window()})).await?;
    let [policy] = says(
        &ctx.hold(&acorn.name, "OutsideWindow", "").await?,
        "wait, or change spec.upgradeWindows of {}",
    )?;
    ctx.set_in(
        &policy,
        json!({"upgradeWindows": [{"start": "00:00", "duration": "24h"}]}),
    )
    .await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}
