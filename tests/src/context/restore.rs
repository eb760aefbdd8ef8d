//! Backing up and restoring etcd under a running controller. It needs a cluster of one's own.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::TestContext;

pub struct Backup {
    data: PathBuf,
    taken: Instant,
}

impl TestContext {
    pub async fn back_up(&self) -> Result<Backup> {
        // A server that has just started can refuse requests until it has read the roles.
        self.expect_refusals();
        self.olm().pause(&self.ns).await;
        self.quiet(Duration::from_secs(2)).await?;
        let taken = Instant::now();
        let data = self.back_up_etcd().await?;
        self.olm().resume(&self.ns).await;
        Ok(Backup { data, taken })
    }

    /// The namespace's journal goes back too. Catalogs are not in etcd, and stay as they are.
    pub async fn restore(&self, backup: &Backup) -> Result<()> {
        self.olm().pause(&self.ns).await;
        self.env.informer.rewind(backup.taken);
        self.restore_etcd(&backup.data).await?;
        self.env.informer.follow_all(self);
        self.olm().settle(&self.ns).await?;
        self.olm().resume(&self.ns).await;
        Ok(())
    }
}
