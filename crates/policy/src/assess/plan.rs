//! The InstallPlan of a `musthave` policy, and the holds that concern any policy.

use plangate_api::{
    Kind,
    olm::Subscription,
    plan::{Phase, Plan},
    status::{HoldReason, HoldStatus},
    text::{cut, list_some},
};
use plangate_resolver::JudgedPlan;

use super::context::AssessContext;
use crate::{
    assessment::{Assessment, passes},
    condition::PLAN,
    evaluation::Evaluation,
    trouble::Trouble,
    with_objects::PolicyWithObjects,
};

/// More holds than this are of no help in one status; `plangate explain` lists them all.
const HOLDS_SHOWN: usize = 32;
const CSVS_NAMED: usize = 16;

/// The operator's own holds first, then the CSVs that share its plan, then others that are held on
/// its account.
pub(super) fn holds(evaluation: &Evaluation, policy: &PolicyWithObjects) -> Vec<HoldStatus> {
    let wants_it_here = policy.resolved.must_have && policy.provider.is_none();
    let mut holds = match policy.subscription() {
        Some(subscription) if wants_it_here => evaluation.holds_on(subscription),
        Some(subscription) => evaluation.verdict_on(subscription).into_iter().collect(),
        None => match &evaluation.decision.blocker {
            Some(blocker) if policy.rules().is_some() => {
                vec![Trouble::blocked(blocker).describe(None)]
            }
            _ => Vec::new(),
        },
    };
    holds.truncate(HOLDS_SHOWN);
    let pending = policy.subscription().and_then(Subscription::pending_csv);
    let plan = pending.and_then(|csv| evaluation.decision.waiting_plan(csv));
    let on_its_account = (evaluation.decision.plans.iter().flat_map(JudgedPlan::holds))
        .filter(|(_, hold)| hold.policy() == Some(&policy.resolved.name));
    for (csv, hold) in plan
        .into_iter()
        .flat_map(JudgedPlan::holds)
        .chain(on_its_account)
    {
        if holds.len() < HOLDS_SHOWN
            && holds
                .iter()
                .all(|known| known.csv.as_ref() != Some(&csv.name))
        {
            holds.push(csv.describe(hold));
        }
    }
    holds
}

/// The plans that hold the Subscription's current or installed CSV.
pub(super) fn relevant<'a>(
    ctx: &AssessContext<'a, '_>,
) -> impl Iterator<Item = &'a Plan> + use<'a> {
    let status = ctx
        .policy
        .subscription()
        .map(|subscription| &subscription.status);
    let plans = ctx.inventory.plans.in_namespace(ctx.namespace).iter();
    plans.filter(move |plan| {
        status.is_some_and(|s| {
            plan.csv(&s.current_csv)
                .or(plan.csv(&s.installed_csv))
                .is_some()
        })
    })
}

pub(super) fn none_found(ctx: &AssessContext, out: &mut Assessment) {
    out.set_condition(
        PLAN,
        true,
        "NoInstallPlansFound",
        "there is no InstallPlan for the operator",
    );
    out.relate_absent(Kind::InstallPlan, ctx.here("-"), true, "none found");
}

pub(super) fn assess(ctx: &AssessContext, out: &mut Assessment) {
    assess_chosen(ctx, out);
    let is_tolerated = passes(ctx.validated.compliance.upgrades_available);
    let unoffered = out
        .holds
        .iter()
        .find(|hold| hold.reason == HoldReason::NoUpgradePath);
    if let Some(hold) = unoffered
        && out.pending_csv.is_none()
        && !is_tolerated
    {
        out.set_condition(PLAN, false, hold.reason.as_str(), hold.message.clone());
    }
}

fn assess_chosen(ctx: &AssessContext, out: &mut Assessment) {
    let (Some(subscription), Some(plan)) = (ctx.policy.subscription(), chosen(ctx)) else {
        return none_found(ctx, out);
    };
    let (name, current) = (&plan.meta.name, &subscription.status.current_csv);
    let upgrades_pass = passes(ctx.validated.compliance.upgrades_available);
    let mut compliant = match plan.phase {
        Phase::Complete => true,
        Phase::RequiresApproval | Phase::Installing => upgrades_pass,
        _ => false,
    };
    let problem = if plan.problem.is_empty() {
        String::new()
    } else {
        format!(": {}", cut(plan.problem.clone(), 1024))
    };
    if plan.phase == Phase::Installing {
        out.set_condition(
            PLAN,
            false,
            "InstallPlansInstalling",
            format!("InstallPlan {name} is installing {}{problem}", named(plan)),
        );
    } else if failed_on(plan, current) {
        let message =
            format!("InstallPlan {name} failed before {current} was fully installed{problem}");
        out.set_condition(PLAN, false, "InstallPlanFailed", message);
    } else if plan.phase != Phase::RequiresApproval || subscription.pending_csv().is_none() {
        out.set_condition(
            PLAN,
            true,
            "NoInstallPlansRequiringApproval",
            "no InstallPlan for the operator waits for approval",
        );
        // A split leaves the source plan waiting for others, and a neighbor's failed step is not
        // this operator's fault.
        compliant = true;
    } else if plan.approved {
        out.set_condition(
            PLAN,
            true,
            "InstallPlanApproved",
            format!(
                "InstallPlan {name} for {} is approved{problem}",
                named(plan)
            ),
        );
    } else {
        let mut message = format!("InstallPlan {name} for {} waits for approval", named(plan));
        for hold in out
            .holds
            .iter()
            .filter(|hold| ctx.policy.resolved.enforced && hold.reason != HoldReason::OlmBlocked)
            .take(4)
        {
            message = format!("{message}; {}", hold.message);
        }
        out.set_condition(PLAN, upgrades_pass, "InstallPlanRequiresApproval", message);
    }
    out.relate(
        plan,
        compliant,
        format!("the InstallPlan is {:?}", plan.phase),
    );
}

/// Only an operator whose own steps did not finish is blamed for a failed plan.
fn failed_on(plan: &Plan, csv: &str) -> bool {
    plan.phase == Phase::Failed
        && plan
            .csv(csv)
            .is_some_and(|own| !own.finished || plan.csvs.len() == 1)
}

/// OLM leaves old plans lying about, so several can hold the same CSV.
fn chosen<'a>(ctx: &AssessContext<'a, '_>) -> Option<&'a Plan> {
    let subscription = ctx.policy.subscription()?;
    let current = &subscription.status.current_csv;
    let waiting = ctx
        .evaluation
        .decision
        .waiting_plan(current)
        .map(|judged| &judged.name);
    relevant(ctx).max_by_key(|plan| {
        let holds_current = plan.csv(current).is_some();
        let decided = matches!(plan.phase, Phase::Complete | Phase::Failed)
            || waiting == Some(&plan.meta.name);
        // Within one generation, a split plan's outcome says more than its source, which still
        // waits.
        let outcome = (plan.phase == Phase::Complete, plan.phase == Phase::Failed);
        (
            holds_current && plan.is_running(),
            holds_current,
            decided,
            plan.generation,
            outcome,
        )
    })
}

fn named(plan: &Plan) -> String {
    list_some(plan.csvs.iter().map(|csv| &csv.name), CSVS_NAMED)
}
