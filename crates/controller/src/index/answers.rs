//! Takes in the answers to plangate's own requests, which can be ahead of the watches.

use plangate_api::olm::{Crd, Csv, Namespace, OperatorGroup, Subscription};
use plangate_api::plan::Plan;
use plangate_api::{Kind, ObjectKey};
use plangate_k8s::{List, Scope};
use plangate_policy::{Operation, Write};
use plangate_resolver::history::Ledger;
use tokio::time::Instant;

use super::object_changes::{Presence, operators_namespace};
use super::state::Index;
use super::triggers::{Indexed, Transition};
use super::watches::Recheck;
use crate::now::Now;
use crate::wake::Wake;

/// The API server has a lower resource version than it had before: etcd was restored.
#[derive(Debug, PartialEq)]
pub(crate) struct WentBackInTime;

impl Index {
    /// Takes in the answer to a write that `began` then, so that its reconcile can go on without
    /// waiting for the watch.
    #[must_use]
    pub fn apply_written(
        &mut self,
        write: &Write,
        answer: &str,
        began: Instant,
        now: Now,
    ) -> Vec<Wake> {
        if self.watches.has_overtaken(write.kind, began) {
            return Vec::new();
        }
        match write.kind {
            Kind::ClusterServiceVersion => self.written::<Csv>(write, answer, now),
            Kind::CustomResourceDefinition => self.written::<Crd>(write, answer, now),
            Kind::InstallPlan => self.written::<Plan>(write, answer, now),
            Kind::Namespace => self.written::<Namespace>(write, answer, now),
            Kind::OperatorGroup => self.written::<OperatorGroup>(write, answer, now),
            Kind::Subscription => self.written::<Subscription>(write, answer, now),
            _ => Vec::new(),
        }
    }

    fn written<T: Indexed>(&mut self, write: &Write, answer: &str, now: Now) -> Vec<Wake> {
        let (mut written, mut wakes) = (T::read(answer).ok(), Vec::new());
        if let Operation::Delete { seen } = &write.operation {
            // An object that finalizers keep comes back with a deletion time.
            written = written.filter(|object| object.meta().is_deleting());
            let table = T::table(&mut self.inventory);
            let known = table.get(&write.target.namespace, &write.target.name);
            // The watch will have no news to tell, so what else it concerns is woken here.
            if let Some(known) = known.filter(|it| it.meta().uid == seen.uid).cloned() {
                wakes = if written.is_some() {
                    let old = Some(&known);
                    T::changed(
                        self,
                        Transition {
                            old,
                            object: &known,
                            is_gone: true,
                            now,
                        },
                    )
                } else {
                    self.replace(known, Presence::Gone, now)
                };
            }
        }
        if let Some(object) = written {
            // A watch or a recheck that is further on has shown this state, or the object's
            // deletion.
            let shown = self
                .watches
                .reached(T::KIND)
                .max(self.rechecked_to(&object));
            if object.meta().revision() > shown.max(self.known_revision(&object)) {
                if let Some(namespace) = operators_namespace(&object) {
                    wakes.extend(self.touched(namespace));
                }
                T::table(&mut self.inventory).insert(object);
            }
        }
        wakes
    }

    /// Takes in an uncached list that `began` when the watch had `reached` that resource version.
    pub fn apply_recheck<T: Indexed>(
        &mut self,
        scope: &Scope,
        List { items, revision }: List<T>,
        (began, reached): (Instant, u64),
        now: Now,
    ) -> Result<Vec<Wake>, WentBackInTime> {
        let mut wakes = Vec::new();
        if self.watches.has_overtaken(T::KIND, began) {
            return Ok(wakes);
        }
        if revision < reached {
            return Err(WentBackInTime);
        }
        // A watch that is further on has shown all of this, and perhaps the deletion of some of it.
        if revision > self.watches.reached(T::KIND) {
            for object in self.missing_from(&items, scope) {
                wakes.extend(self.store(object, Presence::Gone, revision, now));
            }
            for object in items {
                wakes.extend(self.store(object, Presence::There, revision, now));
            }
        }
        self.watches
            .add_recheck(T::KIND, scope, Recheck { began, revision });
        Ok(wakes)
    }

    /// Reconciles that came before this list have recorded nothing.
    #[must_use]
    pub fn apply_histories(
        &mut self,
        ledgers: Vec<(ObjectKey, Ledger)>,
        began: Instant,
    ) -> Vec<Wake> {
        let mut wakes = self.histories.load(ledgers, began);
        wakes.extend(self.everywhere());
        wakes
    }

    /// CRDs are watched as metadata, so the kind of one is read apart. Returns whether that is
    /// still the CRD that the index knows.
    pub fn apply_crd_kind(&mut self, whole: Crd) -> bool {
        match self.inventory.crd(&whole.meta.name).cloned() {
            Some(known) if known.meta.uid == whole.meta.uid && whole.spec.is_some() => {
                self.inventory.crds.insert(Crd {
                    spec: whole.spec,
                    ..known
                });
                true
            }
            _ => false,
        }
    }
}
