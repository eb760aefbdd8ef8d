//! What a change in one namespace means for upgrades in others: their turn, and their `after`.

use std::collections::HashSet;

use jiff::Timestamp;
use plangate_api::ObjectKey;
use plangate_policy::{Directory, PolicyInput};
use plangate_resolver::Turn;

use super::state::{Index, reconcile_for};
use crate::wake::Wake;

impl Directory for Index {
    fn find(&self, name: &ObjectKey) -> Option<PolicyInput<'_>> {
        self.policies.get(name).map(|entry| PolicyInput {
            resolved: &entry.resolved,
            status: entry.status(),
        })
    }
}

impl Index {
    pub fn turn(&self, namespace: Option<&str>) -> Turn {
        match self.line.as_ref().zip(namespace) {
            Some((line, namespace)) => line.turn(namespace),
            None => Turn::Unlimited,
        }
    }

    /// Comes before each decision. The namespace that is decided is read again in any case, since
    /// an upgrade can fail by the passing of time alone.
    #[must_use]
    pub fn move_the_line(&mut self, decided: Option<&str>, now: Timestamp) -> Vec<Wake> {
        let Some(line) = &mut self.line else {
            return Vec::new();
        };
        let congestion = line.congestion();
        let could_start: Vec<_> = line.may_start().map(str::to_owned).collect();
        self.unread_by_the_line.extend(decided.map(str::to_owned));
        for namespace in std::mem::take(&mut self.unread_by_the_line) {
            line.update(&self.inventory, &namespace, now);
        }
        line.advance(now);
        if line.congestion() != congestion {
            return line.waiting().map(Wake::namespace).collect();
        }
        let next = line
            .may_start()
            .filter(|name| !could_start.iter().any(|it| it == name));
        next.map(Wake::namespace).collect()
    }

    /// One of the namespace's objects has changed.
    pub(super) fn touched(&mut self, namespace: &str) -> Vec<Wake> {
        if self.line.is_some() {
            self.unread_by_the_line.insert(namespace.to_owned());
        }
        let policies = self.policies.aimed_at(Some(namespace));
        policies
            .flat_map(|it| self.followers(&it.resolved.name))
            .collect()
    }

    /// A reconcile for each policy that names this one in `after`.
    pub(super) fn followers(&self, policy: &ObjectKey) -> Vec<Wake> {
        self.policies.after(policy).map(reconcile_for).collect()
    }

    /// Also for those that follow them in turn, since an edit can make or break a cycle.
    pub(super) fn all_followers(&self, policy: &ObjectKey) -> Vec<Wake> {
        let (mut wakes, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![policy]);
        while let Some(name) = pending.pop() {
            for follower in self.policies.after(name) {
                if seen.insert(&follower.resolved.name) {
                    wakes.push(reconcile_for(follower));
                    pending.push(&follower.resolved.name);
                }
            }
        }
        wakes
    }
}
