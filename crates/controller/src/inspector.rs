//! Inspects upgrades, in two lanes, so that a large bundle never delays a small one.
//!
//! Each lane has a thread and connections of its own: a bundle is someone else's input, and however
//! long it takes to parse, approvals and the Lease must go on.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use plangate_k8s::Client;
use plangate_k8s::upgrade::{ClusterObjects, LastPlan, Rights, Stop, inspect};
use plangate_resolver::UpgradeKey;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::index::SharedIndex;
use crate::wake::{ReconcileKey, Wake};
use crate::work::Work;

/// Four times the text of the median bundle.
const SMALL_BYTES: usize = 512 << 10;
const SMALL_AT_ONCE: usize = 8;
/// While more inspections than this wait, findings are passed on together. Approvals that come one
/// by one share no freshness check.
const CROWD: usize = 32;
const GATHERED_FOR: Duration = Duration::from_millis(700);
const LARGE_REMEMBERED: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lane {
    Small,
    /// One at a time, which bounds the memory.
    Large,
}

pub(crate) struct Inspector {
    pub client: Client,
    pub index: SharedIndex,
    pub work: Arc<Work>,
    pub last_plan: LastPlan,
    /// The CSVs that have proved large, so that a fleet's worth of one does not crowd the small
    /// lane.
    pub large: Mutex<HashSet<String>>,
    /// The reconciles that are put off, and until when.
    pub gathered: Mutex<Option<(Instant, Vec<ReconcileKey>)>>,
}

impl Inspector {
    /// Returns only if the lane's thread cannot go on.
    pub async fn run(self: Arc<Self>, lane: Lane) {
        let (running, ended) = oneshot::channel::<()>();
        std::thread::spawn(move || {
            if let Err(error) = self.work_off(lane) {
                tracing::error!(%error, "cannot inspect upgrades");
            }
            drop(running);
        });
        ended.await.ok();
    }

    fn work_off(self: Arc<Self>, lane: Lane) -> Result<(), Box<dyn std::error::Error>> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let (queue, at_once, room) = match lane {
            Lane::Small => (&self.work.inspections, SMALL_AT_ONCE, Some(SMALL_BYTES)),
            Lane::Large => (&self.work.large_inspections, 1, None),
        };
        runtime.block_on(async {
            let client = self.client.separate()?;
            let objects = Arc::new(ClusterObjects {
                client,
                rights: Rights::Controller,
                room,
            });
            queue
                .run(at_once, |key, _| self.clone().inspect(objects.clone(), key))
                .await;
            Ok(())
        })
    }

    async fn inspect(self: Arc<Self>, objects: Arc<ClusterObjects>, key: UpgradeKey) {
        if objects.room.is_some() && self.large.lock().contains(&key.csv) {
            return self.work.large_inspections.push(key);
        }
        let began = Instant::now();
        let Some(upgrade) = self.index.lock().upgrades.asked(&key).cloned() else {
            return;
        };
        let outcome = match inspect(&*objects, &self.last_plan, &upgrade).await {
            Ok(inspected) => Ok(inspected.findings),
            Err(Stop::Obstacle(obstacle)) => Err(obstacle),
            Err(Stop::NoRoom) => return self.move_to_the_large_lane(key),
        };
        let now = Instant::now();
        let wakes = self
            .index
            .lock()
            .upgrades
            .answer(upgrade, outcome, began, now);
        self.pass_on(wakes, now);
    }

    fn pass_on(&self, wakes: Vec<Wake>, now: Instant) {
        let mut gathered = self.gathered.lock();
        gathered.take_if(|(until, _)| *until <= now);
        let is_crowded = self.work.inspections.backlog() > CROWD;
        for wake in wakes {
            match wake {
                Wake::Reconcile(key) if is_crowded => {
                    let (until, keys) = gathered.get_or_insert((now + GATHERED_FOR, Vec::new()));
                    self.work.reconciles.push_at(key.clone(), *until);
                    keys.push(key);
                }
                wake => self.work.wake([wake]),
            }
        }
        if let Some((_, keys)) = gathered.take_if(|_| !is_crowded) {
            self.work.wake(keys.into_iter().map(Wake::Reconcile));
        }
    }

    fn move_to_the_large_lane(&self, key: UpgradeKey) {
        let mut large = self.large.lock();
        if large.len() == LARGE_REMEMBERED {
            large.clear();
        }
        large.insert(key.csv.clone());
        self.work.large_inspections.push(key);
    }
}
