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
async fn upgrades_by_itself(
    ctx: &TestContext,
    package: &Package,
    not_before: Timestamp,
) -> Result<()> {
    tokio::time::sleep(
        Timestamp::now()
            .duration_until(not_before)
            .try_into()
            .unwrap_or_default(),
    )
    .await;
    ctx.installed(package, "1.1.0").await?;
    let requests = ctx.controller().proxy().requests();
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

async fn an_upgrade_is_approved_by_itself_when_its_window_opens(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    let far = minute_after(3 * 3600)?;
    ctx.install(&ctx.policy(&acorn).spec(window(far)?), &acorn, "1.0.0")
        .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    assert_eq!(
        end_of(
            &ctx.held(&acorn.name, &acorn.csv("1.1.0"), "OutsideWindow")
                .await?
        )?,
        far
    );
    let near = minute_after(5)?;
    ctx.edit_policy(&acorn, window(near)?).await?;
    upgrades_by_itself(&ctx, &acorn, near).await?;
    assert_eq!(deleted_plans(&ctx), 0);
    Ok(())
}

async fn an_age_survives_a_restart_and_a_replaced_plan_and_then_runs_out(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let (csv, hour) = (acorn.csv("1.1.0"), SignedDuration::from_hours(1));
    let first = ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"minimumAge": "1h"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let plan = ctx.pending_plan(&[&csv]).await?;
    let noted = ctx
        .until_subscription(&acorn, "the offer recorded", |s| {
            s.annotation("plangate/offered").is_some()
        })
        .await?;
    let offers: Value = serde_json::from_str(noted.annotation("plangate/offered").unwrap_or("{}"))?;
    let offered: Timestamp = offers[&csv].text("").parse()?;
    // The channel's listing can come a moment before the plan.
    assert!(offered <= plan.text("/metadata/creationTimestamp").parse()?);
    assert_eq!(
        end_of(&ctx.held(&acorn.name, &csv, "TooYoung").await?)?,
        offered + hour
    );
    ctx.quiet(Duration::from_secs(2)).await?;

    first.kill();
    ctx.delete(PLAN, &ctx.ns, plan.name()).await?;
    ctx.pending_plan(&[&csv]).await?;
    ctx.edit_policy(&acorn, json!({"minimumAge": "2h"})).await?;
    ctx.start_controller(&[]).await?;
    assert_eq!(
        end_of(&ctx.held(&acorn.name, &csv, "TooYoung").await?)?,
        offered + hour + hour
    );

    let age = SignedDuration::from_secs(offered.duration_until(Timestamp::now()).as_secs() + 8);
    ctx.edit_policy(&acorn, json!({"minimumAge": format!("{}s", age.as_secs())}))
        .await?;
    upgrades_by_itself(&ctx, &acorn, offered + age).await
}

async fn a_shared_plan_waits_until_every_window_is_open(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    let (open, closed) = (
        window(minute_after(-120)?)?,
        window(minute_after(3 * 3600)?)?,
    );
    ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.install(&ctx.policy(&acorn).spec(open.clone()), &acorn, "1.0.0")
        .await?;
    ctx.install(&ctx.policy(&birch).spec(closed), &birch, "1.0.0")
        .await?;
    ctx.publish([acorn.bundle("1.1.0"), birch.bundle("1.1.0")])
        .await?;
    ctx.held(&acorn.name, &birch.csv("1.1.0"), "OutsideWindow")
        .await?;
    ctx.never_released(&[&acorn.csv("1.1.0"), &birch.csv("1.1.0")])
        .await?;
    ctx.edit_policy(&birch, open).await?;
    ctx.installed(&acorn, "1.1.0").await?;
    ctx.installed(&birch, "1.1.0").await
}

async fn a_bad_zone_time_day_or_duration_is_refused_by_name(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    let with = |bad: Value| json!({"upgradeWindows": [json!({"start": "22:00", "duration": "4h"}).with(bad)]});
    for (spec, field) in [
        (with(json!({"start": "25:00"})), "start"),
        (with(json!({"duration": "four hours"})), "duration"),
        (with(json!({"days": ["Caturday"]})), "days"),
        (json!({"minimumAge": "-3h"}), "minimumAge"),
    ] {
        let refusal = ctx
            .apply(&ctx.policy(&acorn).spec(spec))
            .await
            .err()
            .context(format!("a bad {field} was accepted"))?;
        ensure!(
            refusal_code(&refusal) == Some(422) && format!("{refusal:#}").contains(field),
            "{refusal:#}"
        );
    }
    // No schema knows the zones.
    ctx.apply(
        &ctx.policy(&acorn)
            .spec(with(json!({"timeZone": "Europe/Atlantis"}))),
    )
    .await?;
    let condition = ctx
        .until_condition(&acorn.name, "ValidPolicySpec", "False", "InvalidPolicySpec")
        .await?;
    ensure!(
        condition.text("/message").contains("timeZone"),
        "{condition}"
    );
    Ok(())
}

async fn pausing_plangates_own_namespace_stops_it_everywhere(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    let pause = async |value: Value| {
        ctx.patch(
            NAMESPACE,
            "",
            &ctx.controller_namespace(),
            json!({"metadata": {"annotations": {"plangate/paused": value}}}),
        )
        .await
    };
    let controller = ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.install(&ctx.policy(&acorn), &acorn, "1.0.0").await?;
    ctx.until_subscription(&acorn, "Automatic", |s| {
        s["spec"]["installPlanApproval"] == "Automatic"
    })
    .await?;
    pause(json!("true")).await?;
    ctx.until_subscription(&acorn, "Manual", |s| {
        s["spec"]["installPlanApproval"] == "Manual"
    })
    .await?;

    let before = controller.proxy().writes().len();
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.apply(&ctx.policy(&birch)).await?;
    let hold = ctx.held(&acorn.name, &acorn.csv("1.1.0"), "Paused").await?;
    ensure!(
        hold.text("/remedy").contains(&ctx.controller_namespace()),
        "{hold}"
    );
    ctx.until_policy(&birch.name, "saying so", |policy| {
        policy["status"].to_string().contains("paused")
    })
    .await?;
    ctx.never_released(&[&acorn.csv("1.1.0"), &birch.csv("1.0.0")])
        .await?;
    let written: Vec<_> = controller
        .proxy()
        .writes()
        .into_iter()
        .skip(before)
        .map(|seen| seen.target.resource)
        .collect();
    ensure!(
        written.iter().all(
            |resource| ["operatorpolicies/status", "events", "configmaps"]
                .contains(&resource.as_str())
        ),
        "{written:?}"
    );

    pause(Value::Null).await?;
    ctx.installed(&acorn, "1.1.0").await?;
    ctx.installed(&birch, "1.0.0").await
}
