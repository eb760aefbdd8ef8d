//! `Available` and `Progressing`, which sum up the other findings.

use plangate_api::{marks, status::HoldStatus, text::list};

use super::{Case, is_closing, operator, plan::blocked, subscription::is_being_installed};
use crate::Assessment;

pub(super) const AVAILABLE: &str = "Available";
pub(super) const PROGRESSING: &str = "Progressing";

pub(super) fn assess(case: &Case, out: &mut Assessment) {
    available(case, out);
    progressing(case, out);
}

fn available(case: &Case, out: &mut Assessment) {
    let subject = case.subject;
    // During an upgrade the old CSV serves until the new one has succeeded.
    let csvs = || subject.csvs.iter().copied().chain(subject.provider);
    let mut installed = csvs().filter(|csv| matches!(csv.status.phase.as_str(), "Succeeded" | "Replacing"));
    let running = installed.clone().find(|csv| operator::unavailable(case, csv).is_empty());
    let expected = |otherwise| if running.is_some() == subject.reading.must_have { "AsExpected" } else { otherwise };
    match (running, installed.next(), csvs().next()) {
        (Some(csv), ..) => out.find(AVAILABLE, true, expected("StillRunning"), format!("{} is running", csv.meta.name)),
        (_, Some(csv), _) => {
            let message = format!("these Deployments are unavailable: {}", list(operator::unavailable(case, csv)));
            out.find(AVAILABLE, false, expected("DeploymentsUnavailable"), message);
        }
        (.., Some(csv)) => {
            out.find(AVAILABLE, false, expected("NotReady"), format!("{} has not succeeded", csv.meta.name))
        }
        _ => out.find(AVAILABLE, false, expected("NotInstalled"), "the operator is not installed"),
    }
}

fn progressing(case: &Case, out: &mut Assessment) {
    let subject = case.subject;
    let closing = is_closing(case.inventory, case.namespace);
    if subject.reading.must_have && closing {
        // Whatever else OLM lacks follows from this.
        out.holds.retain(|hold| hold.reason != "OlmBlocked");
        let message = format!("the namespace {} is being deleted, so nothing can be created there", case.namespace);
        blocked(out, message, "wait until it is gone, when an enforced policy creates it again, or delete the policy");
    }
    let paused_by = case.evaluation.paused_by.filter(|_| subject.reading.enforced);
    let writing = subject.reading.enforced && !closing && out.write.as_ref().is_some_and(|write| write.reported);
    let starting = subject.csvs.iter().any(|csv| !matches!(csv.status.phase.as_str(), "Succeeded" | "Failed"));
    let expecting = subject.provider.is_none()
        && subject.subscription().is_some_and(|s| s.installed_csv().is_none() || s.pending_csv().is_some());
    let own_hold = out
        .holds
        .iter()
        .find(|hold| hold.csv == out.pending_csv)
        .map(|hold| (hold.reason == "OlmBlocked", hold.message.clone()));
    if let Some(namespace) = paused_by {
        let remedy = format!("remove the annotation {} from Namespace {namespace}", marks::PAUSED);
        out.find(PROGRESSING, false, "Paused", format!("plangate is paused; to resume, {remedy}"));
        if out.holds.is_empty() {
            let message = "plangate is paused, and changes nothing here".into();
            out.holds.push(HoldStatus { csv: None, reason: "Paused".into(), message, remedy, until: None });
        }
    } else if !subject.reading.must_have {
        if writing || out.findings.iter().any(|finding| finding.reason.ends_with("Deleting")) {
            out.find(PROGRESSING, true, "Removing", "the operator is being removed");
        } else {
            out.find(PROGRESSING, false, "AsExpected", "nothing is under way");
        }
    } else if let Some((by_olm, message)) =
        own_hold.filter(|(by_olm, _)| !writing && (*by_olm || !is_being_installed(case)))
    {
        out.find(PROGRESSING, false, if by_olm { "OlmBlocked" } else { "Held" }, message);
    } else if !(writing || starting || expecting || is_being_installed(case)) {
        out.find(PROGRESSING, false, "AsExpected", "nothing is under way");
    } else if subject.installed().is_some() && (out.pending_csv.is_some() || subject.csvs.len() > 1) {
        out.find(PROGRESSING, true, "Upgrading", "the operator is being upgraded");
    } else {
        out.find(PROGRESSING, true, "Installing", "the operator is being installed");
    }
}
