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

pub async fn unlisted(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, pin).await?;
    let [csv, policy, _] = says(
        &w.hold(&acorn.name, "VersionNotAllowed", "1.1.0").await?,
        ALLOW,
    )?;
    w.allow_in(&policy, &csv).await?;
    ends_at(&w, &acorn, "1.1.0").await?;

    w.publish([acorn.bundle("1.2.0")]).await?;
    let [_, policy, version] = says(
        &w.hold(&acorn.name, "VersionNotAllowed", "1.2.0").await?,
        ALLOW,
    )?;
    w.set_in(&policy, json!({"versionRange": version})).await?;
    ends_at(&w, &acorn, "1.2.0").await
}

pub async fn pinned_to_what_the_channel_lacks(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.apply(&w.pinned(&acorn, &["0.9.0"])).await?;
    let lacking = format!(
        "lists {}, which the channel does not have",
        acorn.csv("0.9.0")
    );
    let [csv, policy, _] = says(
        &w.hold(&acorn.name, "VersionNotAllowed", &lacking).await?,
        ALLOW,
    )?;
    w.allow_in(&policy, &csv).await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn several_causes(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, |acorn| {
        pin(acorn).with(json!({"upgradeApproval": "None", "minimumAge": "3d"}))
    })
    .await?;
    let all = format!(
        "{ALLOW}; then set spec.upgradeApproval of {{}} to Automatic; then wait, or lower spec.minimumAge of {{}}"
    );
    let [csv, listing, _, approving, aging] =
        says(&w.hold(&acorn.name, "VersionNotAllowed", "").await?, &all)?;
    w.allow_in(&listing, &csv).await?;
    w.set_in(&approving, json!({"upgradeApproval": "Automatic"}))
        .await?;
    w.set_in(&aging, json!({"minimumAge": "1s"})).await?;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn banned(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, |_| json!({"versionRange": "1.x !=1.1.0"})).await?;
    w.publish([acorn.bundle("1.2.0")]).await?;
    let hold = w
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
    w.publish([acorn.bundle("1.3.0").skip_range("<1.3.0")])
        .await?;
    ends_at(&w, &acorn, "1.3.0").await?;
    w.never_released(&[&csv]).await
}

pub async fn jumps_over_allowed_versions(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.4.0")]).await?;
    w.install(
        &w.policy(&acorn).spec(json!({"versionRange": "1.4.x"})),
        &acorn,
        "1.4.0",
    )
    .await?;
    w.publish([
        acorn.bundle("1.4.1"),
        acorn.bundle("1.5.0").skip_range("<1.5.0"),
    ])
    .await?;
    let hold = w
        .hold(
            &acorn.name,
            "NoUpgradePath",
            &format!("past the allowed {}", acorn.csv("1.4.1")),
        )
        .await?;
    let words = "have the catalog's publisher add a channel that ends at {}, and set spec.subscription.channel of {} to it";
    let [head, _] = says(&hold, words)?;
    w.publish(
        [
            acorn.bundle("1.4.0"),
            acorn.bundle("1.4.1").csv_named(&head),
        ]
        .map(|it| it.in_channel("stable-1.4")),
    )
    .await?;

    let hold = w.hold(&acorn.name, "NoUpgradePath", "stable-1.4").await?;
    let [policy, channel] = says(&hold, "set spec.subscription.channel of {} to {}")?;
    w.set_in(&policy, json!({"subscription": {"channel": channel}}))
        .await?;
    ends_at(&w, &acorn, "1.4.1").await
}

pub async fn upgrades_disabled(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, |_| json!({"upgradeApproval": "None"})).await?;
    let [policy] = says(
        &w.hold(&acorn.name, "UpgradesDisabled", "").await?,
        "set spec.upgradeApproval of {} to Automatic",
    )?;
    w.set_in(&policy, json!({"upgradeApproval": "Automatic"}))
        .await?;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn too_young(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, |_| json!({"minimumAge": "3d"})).await?;
    let hold = w.hold(&acorn.name, "TooYoung", "").await?;
    let [policy] = says(&hold, "wait, or lower spec.minimumAge of {}")?;
    w.set_in(&policy, json!({"minimumAge": "1s"})).await?;
    ends_at(&w, &acorn, "1.1.0").await?;

    w.set_in(&policy, json!({"minimumAge": "20s"})).await?;
    w.publish([acorn.bundle("1.2.0")]).await?;
    wait_out(&w.hold(&acorn.name, "TooYoung", "1.2.0").await?).await?;
    ends_at(&w, &acorn, "1.2.0").await
}

pub async fn of_age_outside_a_window(w: World) -> Result<()> {
    let acorn = upgrade_under(
        &w,
        |_| json!({"minimumAge": "1h", "upgradeWindows": closed_window()}),
    )
    .await?;
    let hold = w.hold(&acorn.name, "TooYoung", "upgrade window").await?;
    let [policy] = says(
        &hold,
        "wait, or lower spec.minimumAge and change spec.upgradeWindows of {}",
    )?;
    w.set_in(&policy, json!({"minimumAge": "1s", "upgradeWindows": null}))
        .await?;
    ends_at(&w, &acorn, "1.1.0").await
}

pub async fn outside_a_window(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, |_| json!({"upgradeWindows": closed_window()})).await?;
    let [policy] = says(
        &w.hold(&acorn.name, "OutsideWindow", "").await?,
        "wait, or change spec.upgradeWindows of {}",
    )?;
    w.set_in(
        &policy,
        json!({"upgradeWindows": [{"start": "00:00", "duration": "24h"}]}),
    )
    .await?;
    ends_at(&w, &acorn, "1.1.0").await
}
