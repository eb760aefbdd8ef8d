//! One request that a round wants made, and what follows from its success.

use plangate_api::ObjectKey;
use plangate_policy::{Assessment, Seen, Write};

use super::key::Attempt;
use super::view::NamespaceView;
use crate::events::Event;
use crate::proof::Unconfirmed;

/// `W` is the write: [`Unconfirmed`] at first, and [`Confirmed`](crate::proof::Confirmed) to be
/// run.
#[derive(Debug)]
pub(super) struct Job<W = Unconfirmed> {
    pub attempt: Attempt,
    pub task: Task<W>,
}

#[derive(Debug)]
pub(super) enum Task<W> {
    Write(W, Sequel),
    Read(Read),
}

/// For what the index does not keep.
#[derive(Debug)]
pub(super) enum Read {
    /// The kind of this CRD, on which its deletion depends.
    Crd(String),
    /// The steps of this plan as it was judged, which a split copies.
    Steps(ObjectKey, Seen),
}

#[derive(Debug)]
pub(super) enum Sequel {
    Log,
    /// The write repairs a violation of this policy, which goes on record before and after it.
    Report(ObjectKey, Box<Assessment>),
    Approved(Event),
    Replanned(Event),
    /// The split plan has its steps now.
    Filled,
}

/// `None` only without a namespace, where nothing is written.
pub(super) fn unconfirmed(
    view: NamespaceView,
    write: Write,
    attempt: &Attempt,
) -> Option<Unconfirmed> {
    let policies: Vec<_> = attempt.policies.iter().map(|it| &it.policy).collect();
    Some(Unconfirmed::new(
        view.index,
        view.namespace?,
        write,
        &policies,
    ))
}
