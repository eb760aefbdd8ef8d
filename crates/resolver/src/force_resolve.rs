//! Waking OLM when it has given up over a CSV that is gone.
//!
//! During an upgrade the old and the new CSV exist together for a moment. If OLM resolves just
//! then, it fails the namespace, and may not try again until its resync, 15 minutes later. Any
//! change to a Subscription makes it.

use jiff::{SignedDuration, Timestamp};
use plangate_api::keys;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{action::AnnotationPatch, index::PackageIndex};

/// OLM's own view of the CSVs can lag, so one try may be too early.
const TRIES: u32 = 3;
const BETWEEN_TRIES: SignedDuration = SignedDuration::from_secs(15);

pub(crate) enum ForceResolve {
    Now(AnnotationPatch),
    At(Timestamp),
}

/// The stored form of [`keys::NUDGED`].
#[derive(Deserialize, Serialize)]
struct Nudged {
    csv: String,
    tries: u32,
    at: Timestamp,
}

pub(crate) fn force_resolve(index: &PackageIndex) -> Option<ForceResolve> {
    let mut governed = index
        .subscriptions
        .iter()
        .filter(|s| index.governors.contains_key(s.spec.package.as_str()));
    let (subscription, failure) = governed.find_map(|s| Some((s, s.shows("ResolutionFailed")?)))?;
    if failure.unreferenced().any(|csv| index.csv(csv).is_some()) {
        return None;
    }
    let csv = failure.unreferenced().min()?;
    let last = subscription
        .meta
        .annotations
        .get(keys::NUDGED)
        .and_then(|json| serde_json::from_str(json).ok());
    let tries = match last.filter(|last: &Nudged| last.csv == csv) {
        None => 0,
        Some(last) if last.tries >= TRIES => return None,
        Some(last) => match last.at.checked_add(BETWEEN_TRIES).ok()? {
            due if due > index.input.now => return Some(ForceResolve::At(due)),
            _ => last.tries,
        },
    };
    let record = Nudged {
        csv: csv.to_owned(),
        tries: tries + 1,
        at: index.input.now,
    };
    Some(ForceResolve::Now(AnnotationPatch::new(
        subscription,
        keys::NUDGED,
        Some(json!(record).to_string()),
    )))
}
