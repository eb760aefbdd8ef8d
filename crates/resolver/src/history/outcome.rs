//! How the last record's install or upgrade has gone.

use plangate_api::{history::Outcome, olm::Csv, plan::Phase};

use super::operator::Operator;
use crate::state::state;

impl Operator<'_, '_> {
    /// Ties the last record to its CSV, and says how it has gone.
    pub fn follow_the_last(&mut self) {
        let Some(last) = self.ledger.last() else {
            return;
        };
        let is_its_own = |csv: &&Csv| match &last.csv_uid {
            Some(uid) => *uid == csv.meta.uid,
            None => !csv.meta.is_deleting(),
        };
        let csv = self.index.csv(&last.to).filter(is_its_own);
        if last.outcome == Outcome::Succeeded {
            return;
        }
        let state = self.subscription().map(|it| state(self.index, it));
        let failure = state.as_ref().and_then(|state| state.failure());
        let mut plans = self.index.plans.iter();
        let plan = plans.find(|plan| Some(&plan.meta.uid) == last.plan_uid.as_ref());
        let is_coming = plan.is_some_and(|plan| plan.is_running() || last.csv_uid.is_none());
        let outcome = match csv {
            _ if failure.is_some_and(|it| it.csv == last.to) => Outcome::Failed,
            Some(csv) if csv.status.has_succeeded == Some(true) => Outcome::Succeeded,
            None if plan.is_some_and(|plan| plan.phase == Phase::Failed) => Outcome::Failed,
            None if last.outcome == Outcome::InProgress && !is_coming => Outcome::Unknown,
            _ => last.outcome,
        };
        self.amend(|last| {
            last.outcome = outcome;
            if let Some(csv) = csv {
                last.csv_uid = Some(csv.meta.uid.clone());
            }
        });
    }
}
