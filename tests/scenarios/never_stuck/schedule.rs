//! Windows, ages and the pause.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{RoundMode, SignedDuration, Timestamp, TimestampRound, Unit};
use plangate_tests::*;

use crate::{deleted_plans, end_of};

pub fn all() -> Vec<Scenario> {
    scenarios![
        an_upgrade_is_approved_by_itself_when_its_window_opens,
        an_age_survives_a_restart_and_a_replaced_plan_and_then_runs_out,
        a_shared_plan_waits_until_every_window_is_open,
        a_bad_zone_time_day_or_duration_is_refused_by_name,
        pausing_plangates_own_namespace_stops_it_everywhere,
    ]
}

/// An hour from `start`, on the clock of a zone whose offset is no whole hour, with its day in
/// unusual case.
fn window(start: Timestamp) -> Result<Value> {
    let local = start.to_zoned(TimeZone::get("Asia/Kathmandu")?);
    let (day, time) = (
        local.strftime("%A").to_string().to_uppercase(),
        local.strftime("%H:%M").to_string(),
    );
    Ok(
        json!({"upgradeWindows": [{"days": [day], "start": time, "duration": "1h", "timeZone": "Asia/Kathmandu"}]}),
    )
}

/// The first whole minute that is at least this far away.
fn minute_after(seconds: i64) -> Result<Timestamp> {
    let rounding = TimestampRound::new()
        .smallest(Unit::Minute)
        .mode(RoundMode::Ceil);
    Ok((Timestamp::now() + SignedDuration::from_secs(seconds)).round(rounding)?)
}

/// Waits for the upgrade, with nothing else happening that could wake the controller, and checks
/// that it was not early.
async fn upgrades_by_itself(w: &World, package: &Package, not_before: Timestamp) -> Result<()> {
    tokio::time::sleep(
        Timestamp::now()
            .duration_until(not_before)
            .try_into()
            .unwrap_or_default(),
    )
    .await;
    w.installed(package, "1.1.0").await?;
    let requests = w.controller().proxy().requests();
    let approval = requests
        .iter()
        .rfind(|seen| seen.body["spec"]["approved"] == true)
        .context("no approval")?;
    let approved = Timestamp::now() - approval.at.elapsed();
    ensure!(
        approved + SignedDuration::from_millis(100) >= not_before,
        "approved at {approved}, before {not_before}"
    );
    Ok(())
}

async fn an_upgrade_is_approved_by_itself_when_its_window_opens(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.start_controller(&[]).await?;
    w.prepare([acorn.bundle("1.0.0")]).await?;
    let far = minute_after(3 * 3600)?;
    w.install(&w.policy(&acorn).spec(window(far)?), &acorn, "1.0.0")
        .await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    assert_eq!(
        end_of(
            &w.held(&acorn.name, &acorn.csv("1.1.0"), "OutsideWindow")
                .await?
        )?,
        far
    );
    let near = minute_after(5)?;
    w.edit_policy(&acorn, window(near)?).await?;
    upgrades_by_itself(&w, &acorn, near).await?;
    assert_eq!(deleted_plans(&w), 0);
    Ok(())
}

async fn an_age_survives_a_restart_and_a_replaced_plan_and_then_runs_out(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let (csv, hour) = (acorn.csv("1.1.0"), SignedDuration::from_hours(1));
    let first = w.start_controller(&[]).await?;
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install(
        &w.policy(&acorn).spec(json!({"minimumAge": "1h"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    let plan = w.pending_plan(&[&csv]).await?;
    let offered: Timestamp = plan.text("/metadata/creationTimestamp").parse()?;
    assert_eq!(
        end_of(&w.held(&acorn.name, &csv, "TooYoung").await?)?,
        offered + hour
    );
    w.until_subscription(&acorn, "the offer recorded", |s| {
        s.annotation("plangate/offered").is_some()
    })
    .await?;
    w.quiet(Duration::from_secs(2)).await?;

    first.kill();
    w.delete(PLAN, &w.ns, plan.name()).await?;
    w.pending_plan(&[&csv]).await?;
    w.edit_policy(&acorn, json!({"minimumAge": "2h"})).await?;
    w.start_controller(&[]).await?;
    assert_eq!(
        end_of(&w.held(&acorn.name, &csv, "TooYoung").await?)?,
        offered + hour + hour
    );

    let age = SignedDuration::from_secs(offered.duration_until(Timestamp::now()).as_secs() + 8);
    w.edit_policy(&acorn, json!({"minimumAge": format!("{}s", age.as_secs())}))
        .await?;
    upgrades_by_itself(&w, &acorn, offered + age).await
}

async fn a_shared_plan_waits_until_every_window_is_open(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    let (open, closed) = (
        window(minute_after(-120)?)?,
        window(minute_after(3 * 3600)?)?,
    );
    w.start_controller(&[]).await?;
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.install(&w.policy(&acorn).spec(open.clone()), &acorn, "1.0.0")
        .await?;
    w.install(&w.policy(&birch).spec(closed), &birch, "1.0.0")
        .await?;
    w.publish([acorn.bundle("1.1.0"), birch.bundle("1.1.0")])
        .await?;
    w.held(&acorn.name, &birch.csv("1.1.0"), "OutsideWindow")
        .await?;
    w.never_released(&[&acorn.csv("1.1.0"), &birch.csv("1.1.0")])
        .await?;
    w.edit_policy(&birch, open).await?;
    w.installed(&acorn, "1.1.0").await?;
    w.installed(&birch, "1.1.0").await
}

async fn a_bad_zone_time_day_or_duration_is_refused_by_name(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.start_controller(&[]).await?;
    w.prepare([acorn.bundle("1.0.0")]).await?;
    let with = |bad: Value| json!({"upgradeWindows": [json!({"start": "22:00", "duration": "4h"}).with(bad)]});
    for (spec, field) in [
        (with(json!({"start": "25:00"})), "start"),
        (with(json!({"duration": "four hours"})), "duration"),
        (with(json!({"days": ["Caturday"]})), "days"),
        (json!({"minimumAge": "-3h"}), "minimumAge"),
    ] {
        let refusal = w
            .apply(&w.policy(&acorn).spec(spec))
            .await
            .err()
            .context(format!("a bad {field} was accepted"))?;
        ensure!(
            refusal_code(&refusal) == Some(422) && format!("{refusal:#}").contains(field),
            "{refusal:#}"
        );
    }
    // No schema knows the zones.
    w.apply(
        &w.policy(&acorn)
            .spec(with(json!({"timeZone": "Europe/Atlantis"}))),
    )
    .await?;
    let condition = w
        .until_condition(&acorn.name, "ValidPolicySpec", "False", "InvalidPolicySpec")
        .await?;
    ensure!(
        condition.text("/message").contains("timeZone"),
        "{condition}"
    );
    Ok(())
}

async fn pausing_plangates_own_namespace_stops_it_everywhere(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    let pause = async |value: Value| {
        w.patch(
            NAMESPACE,
            "",
            &w.home(),
            json!({"metadata": {"annotations": {"plangate/paused": value}}}),
        )
        .await
    };
    let controller = w.start_controller(&[]).await?;
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.install(&w.policy(&acorn), &acorn, "1.0.0").await?;
    w.until_subscription(&acorn, "Automatic", |s| {
        s["spec"]["installPlanApproval"] == "Automatic"
    })
    .await?;
    pause(json!("true")).await?;
    w.until_subscription(&acorn, "Manual", |s| {
        s["spec"]["installPlanApproval"] == "Manual"
    })
    .await?;

    let before = controller.proxy().writes().len();
    w.publish([acorn.bundle("1.1.0")]).await?;
    w.apply(&w.policy(&birch)).await?;
    let hold = w.held(&acorn.name, &acorn.csv("1.1.0"), "Paused").await?;
    ensure!(hold.text("/remedy").contains(&w.home()), "{hold}");
    w.until_policy(&birch.name, "saying so", |policy| {
        policy["status"].to_string().contains("paused")
    })
    .await?;
    w.never_released(&[&acorn.csv("1.1.0"), &birch.csv("1.0.0")])
        .await?;
    let written: Vec<_> = controller
        .proxy()
        .writes()
        .into_iter()
        .skip(before)
        .map(|seen| seen.target.resource)
        .collect();
    ensure!(
        written
            .iter()
            .all(|resource| resource == "operatorpolicies/status" || resource == "events"),
        "{written:?}"
    );

    pause(Value::Null).await?;
    w.installed(&acorn, "1.1.0").await?;
    w.installed(&birch, "1.0.0").await
}
