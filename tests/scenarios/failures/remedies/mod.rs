//! Advice that we print is code. Each scenario brings a hold about, does exactly what its remedy
//! says, and sees it end.
//!
//! The tables below are exhaustive matches, so a new reason or remedy does not compile until it has
//! a scenario.

mod blocked;
mod checks;
mod failed;
mod others;
mod plans;
mod rollout;
mod versions;

use plangate_bundle::Failure;
use plangate_policy::{Gap, Trouble, WayOut};
use plangate_resolver::{Blocker, Conflict, Hold, Obstacle, Refusal, Unready, Unrequested};
use plangate_tests::*;

use crate::deleted;

#[derive(Default)]
pub struct Remedies {
    pub shared: Vec<Scenario>,
    pub namespaced: Vec<Scenario>,
    /// They leave the controller short of a right.
    pub own_cluster: Vec<Scenario>,
    /// They start a controller that sees every namespace.
    pub own_controller: Vec<Scenario>,
    /// Under CRDs that let a malformed object in.
    pub without_schemas: Vec<Scenario>,
}

macro_rules! followed {
    ($all:ident, $of:ty: $($remedy:pat => $mode:ident [$($scenario:path),+],)+ $(; $unused:pat)?) => {
        let _ = |it: &$of| match it { $($remedy => (),)+ $($unused => (),)? };
        $($all.$mode.extend(scenarios![$($scenario),+]);)+
    };
}

pub fn all() -> Remedies {
    let mut all = Remedies::default();
    followed! { all, Hold:
        Hold::Forbidden { .. } | Hold::ProvidedElsewhere { subscription: None, .. } => shared [others::forbidden],
        Hold::PolicyRemoved { .. } => shared [others::policy_removed],
        Hold::ProvidedElsewhere { subscription: Some(_), .. } => shared [others::provided_elsewhere],
        Hold::OverlappingPolicies { .. } => shared [others::overlapping_policies],
        Hold::InvalidPolicy { .. } => shared [others::invalid_policy],
        Hold::UnresolvedPolicy { .. } => namespaced [others::unresolved_policy],
        Hold::NotGoverned { .. } => namespaced [others::not_governed],
        Hold::Closing { .. } => shared [others::policy_in_a_closing_namespace],
        Hold::Paused { .. } => shared [others::paused],
        Hold::NoPolicy { automatic: false } => shared [others::no_policy],
        Hold::NoPolicy { automatic: true } => shared [others::automatic_neighbor],
        Hold::OnceClaimed { .. } => shared [others::once_claimed],
        Hold::DependencyNotAllowed(Unrequested::Refused { upgrade: false, .. }) => shared [others::dependency_refused],
        Hold::DependencyNotAllowed(Unrequested::Refused { upgrade: true, .. }) => shared [others::its_upgrade_refused],
        Hold::DependencyNotAllowed(Unrequested::NotFollowed { .. }) => shared [others::dependency_not_followed],
        Hold::DependencyNotAllowed(Unrequested::NotAPart { .. }) => shared [others::not_a_part],
        Hold::DependencyNotAllowed(Unrequested::ParentHeld { .. }) => shared [others::parent_held],
        Hold::VersionNotAllowed { refusal: Refusal::Unlisted { .. }, also: None, .. } =>
            shared [versions::unlisted, versions::pinned_to_what_the_channel_lacks],
        Hold::VersionNotAllowed { refusal: Refusal::Unlisted { .. }, also: Some(_), .. }
        | Hold::UpgradesDisabled { also: Some(_), .. } => shared [versions::several_causes],
        Hold::VersionNotAllowed { refusal: Refusal::Banned, .. } => shared [versions::banned],
        Hold::VersionNotAllowed { refusal: Refusal::JumpsOver { channel: None | Some(_), .. }, .. } =>
            shared [versions::jumps_over_allowed_versions],
        Hold::UpgradesDisabled { also: None, .. } => shared [versions::upgrades_disabled],
        Hold::TooYoung { .. } => shared [versions::too_young, versions::of_age_outside_a_window],
        Hold::OutsideWindow { .. } => shared [versions::outside_a_window],
        Hold::Unreadable { .. } => shared [plans::unreadable],
        Hold::MalformedSubscription { .. } => without_schemas [plans::malformed_subscription],
        Hold::Unpacking => shared [plans::not_unpacked],
        Hold::DuplicateSubscriptions { .. } => shared [plans::duplicate_subscriptions],
        Hold::Outdated(_) => shared [plans::outdated],
        Hold::PlanInProgress { .. } => shared [plans::in_progress],
        Hold::SharedPlan { obstacle: Some(_), .. } => shared [plans::cannot_be_split],
        Hold::SharedPlan { obstacle: None, splitting: false, .. } => shared [plans::shared],
        Hold::SharedPlan { obstacle: None, splitting: true, .. } => namespaced [plans::being_split],
        Hold::Unchecked { .. } => namespaced [checks::not_read_yet],
        Hold::NotInspected { obstacle: Obstacle::Forbidden { .. }, .. } => own_cluster [checks::missing_rights],
        Hold::NotInspected { obstacle: Obstacle::Request(_), .. } => namespaced [checks::cannot_be_read_for_now],
        Hold::NotInspected { obstacle: Obstacle::Content(_) | Obstacle::ContentGone(_), .. } => shared [checks::compression_bomb],
        Hold::ContentGone { .. } => shared [checks::content_gone],
        Hold::NotUpgradeable { .. } => shared [checks::not_upgradeable],
        Hold::NeedsReview { .. } => shared [checks::needs_review],
        Hold::Soaking { until: Some(_), .. } => shared [rollout::soaking],
        Hold::Soaking { until: None, .. } => shared [rollout::nothing_healthy_to_soak],
        Hold::WaitsForTurn(_) => own_controller [rollout::no_turn],
        Hold::WaitsForOther { shares_the_plan: true, .. } => shared [rollout::in_one_plan, rollout::in_one_plan_for_good],
        // Each of their causes is in a table of its own.
        ; Hold::WouldFail { .. } | Hold::WaitsForOther { shares_the_plan: false, .. }
    }
    followed! { all, Unready:
        Unready::NoSuchPolicy | Unready::NotUnderstood | Unready::NotInstalled { .. } | Unready::Unhealthy =>
            shared [rollout::the_other_is_mended_step_by_step],
        Unready::Cycle(_) | Unready::NoOperator => shared [rollout::cannot_be_followed],
        Unready::UpgradeToTake { .. } | Unready::Upgrading { .. } | Unready::Soaking { .. } | Unready::CatalogUnread { .. } =>
            shared [rollout::the_other_goes_first],
    }
    followed! { all, Failure:
        Failure::KubernetesTooOld { .. } | Failure::MinKubeVersionUnreadable { .. } => shared [checks::newer_kubernetes],
        Failure::InstallModeUnsupported { .. } => shared [checks::install_mode],
        Failure::StoredVersionRemoved { .. } => shared [checks::stored_version],
        Failure::ScopeChanged { .. } => shared [checks::changed_scope],
        Failure::ObjectRejected { .. } => own_cluster [checks::rejected_object],
    }
    let mut first = Remedies::default();
    followed! { first, Trouble:
        Trouble::NoPath { gap: Gap::OtherChannel(_), .. } => shared [blocked::no_path_but_through_another_channel],
        Trouble::NoPath { gap: Gap::NoEdge, .. } => shared [blocked::no_edge],
        Trouble::NoPath { gap: Gap::Unknown, .. } => shared [blocked::no_path_until_a_dependency_upgrades],
        Trouble::Unpacking { .. } => shared [blocked::unpacking_for_long],
        Trouble::Abandoned { .. } => shared [blocked::abandoned_subscription],
        Trouble::Failed(_, WayOut::Recover { policy: Some(_), must_allow: false, .. }) =>
            shared [failed::recover, failed::failed_csv_deleted_by_hand, failed::stopped_before_the_csv],
        Trouble::Failed(_, WayOut::Recover { policy: Some(_), must_allow: true, .. }) => shared [failed::pin_moved_on],
        Trouble::Failed(_, WayOut::Recover { policy: None, .. }) => shared [failed::without_a_policy],
        Trouble::Failed(_, WayOut::AwaitRelease) => shared [failed::first_install, failed::required_by_a_neighbor_that_has_upgraded],
        Trouble::Failed(_, WayOut::UnderWay { .. }) => shared [failed::under_way],
        Trouble::Failed(_, WayOut::AfterOthers { .. }) => shared [failed::two_at_once, failed::while_a_catalog_is_down],
        Trouble::Failed(_, WayOut::Paused { .. }) => shared [failed::paused],
        Trouble::Failed(_, WayOut::RemoveTheCause) => shared [failed::may_have_run],
        Trouble::Failed(_, WayOut::Accept { .. }) => shared [failed::runs_although_its_plan_failed],
        Trouble::Blocked { blocker: Blocker::Neighbor { .. }, .. } => shared [failed::neighbor_in_the_failed_plan],
        Trouble::Blocked { blocker: Blocker::Closing, .. } => shared [blocked::closing],
        Trouble::Blocked { blocker: Blocker::NoGroup, .. } => shared [blocked::no_group],
        Trouble::Blocked { blocker: Blocker::TooManyGroups(_), .. } => shared [blocked::too_many_groups],
        Trouble::Blocked { blocker: Blocker::Forbidden { .. }, .. } => shared [blocked::forbidden_plan],
        Trouble::Blocked { blocker: Blocker::NotUpgradeable { .. }, .. } => shared [blocked::not_upgradeable],
        Trouble::Blocked { blocker: Blocker::Vanished { .. }, .. } => shared [blocked::vanished],
        Trouble::Blocked { blocker: Blocker::UnpackFailed { .. }, .. } => shared [blocked::unpack_failed],
        Trouble::Blocked { blocker: Blocker::Guarded, .. } => shared [blocked::guarded],
        Trouble::Blocked { blocker: Blocker::CatalogDown { .. }, .. } => shared [blocked::catalog_down],
        Trouble::Blocked { blocker: Blocker::Unresolved { conflict: Conflict::Missing { .. }, .. }, .. } =>
            shared [blocked::nothing_in_the_catalog],
        Trouble::Blocked { blocker: Blocker::Unresolved { conflict: Conflict::CutOff { .. }, .. }, .. } =>
            shared [blocked::cut_off],
        Trouble::Blocked { blocker: Blocker::Unresolved { conflict: Conflict::Stray { .. }, .. }, .. } =>
            shared [blocked::stray_csv],
        Trouble::Blocked { blocker: Blocker::Unresolved { conflict: Conflict::Unmet(_), .. }, .. } =>
            shared [blocked::dependency_two_steps_away],
        Trouble::Blocked { blocker: Blocker::Unresolved { conflict: Conflict::SharedApi { .. }, .. }, .. } =>
            shared [blocked::shared_api],
        Trouble::Blocked { blocker: Blocker::Unresolved { conflict: Conflict::Other(_), .. }, .. } =>
            shared [blocked::unknown_conflict],
    }
    first.shared.append(&mut all.shared);
    Remedies {
        shared: first.shared,
        ..all
    }
}

/// Installs acorn 1.0.0 under a policy with this spec, and then publishes 1.1.0.
async fn upgrade_under(ctx: &TestContext, spec: impl FnOnce(&Package) -> Value) -> Result<Package> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.policy(&acorn).spec(spec(&acorn)), &acorn, "1.0.0")
        .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    Ok(acorn)
}

fn pin(package: &Package) -> Value {
    json!({"versions": [package.csv("1.0.0")]})
}

/// The version runs, its policy has no hold, and no Subscription was lost.
async fn ends_at(ctx: &TestContext, package: &Package, version: &str) -> Result<()> {
    ends_losing(ctx, package, version, &[]).await
}

/// As [`ends_at`], for a remedy that names Subscriptions to delete.
async fn ends_losing(
    ctx: &TestContext,
    package: &Package,
    version: &str,
    named: &[&str],
) -> Result<()> {
    ctx.installed(package, version).await?;
    if ctx.find(POLICY, &ctx.ns, &package.name).await?.is_some() {
        ctx.until_policy(&package.name, "no hold", |policy| {
            policy["status"]["holds"].is_null()
        })
        .await?;
    }
    assert_eq!(deleted(ctx, SUBSCRIPTION), named);
    let left = ctx.list(CSV, &ctx.ns).await?;
    for csv in ctx.ever_created(CSV) {
        let is_of_its_package =
            |other: &Value| other["spec"]["displayName"] == csv["spec"]["displayName"];
        ensure!(
            left.iter().any(is_of_its_package),
            "the operator of {} is gone",
            csv.name()
        );
    }
    Ok(())
}

/// Nothing finishes a namespace's deletion here, so the test does.
async fn finish_deleting(ctx: &TestContext, namespace: &str) -> Result<()> {
    for kind in [POLICY, SUBSCRIPTION, PLAN, CSV, OPERATOR_GROUP] {
        ctx.delete(kind, namespace, "").await?;
    }
    let emptied = ctx
        .get(NAMESPACE, "", namespace)
        .await?
        .spec(json!({"finalizers": []}));
    ctx.call(
        "PUT",
        &format!("{}/finalize", NAMESPACE.path("", namespace)),
        &emptied,
    )
    .await
    .map(drop)
}
