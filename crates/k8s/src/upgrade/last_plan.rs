//! Keeps the plan that was read last, so that a plan of many CSVs is not fetched for each.

use std::sync::Arc;

use parking_lot::Mutex;
use plangate_api::Kind;
use plangate_resolver::Upgrade;
use serde_json::Value;

use super::objects::{Gap, Objects};

#[derive(Default)]
pub struct LastPlan(Mutex<Option<Arc<Value>>>);

impl LastPlan {
    /// The upgrade's whole plan, or `None` if it is gone.
    pub(super) async fn get(
        &self,
        objects: &impl Objects,
        upgrade: &Upgrade,
    ) -> Result<Option<Arc<Value>>, Gap> {
        let name = &upgrade.key.plan;
        let is_the_same = |plan: &Arc<Value>| {
            let field = |key| plan["metadata"][key].as_str().unwrap_or_default();
            ["namespace", "name", "resourceVersion"].map(field)
                == [&name.namespace, &name.name, &upgrade.plan_version]
        };
        let known = self.0.lock().clone().filter(is_the_same);
        if known.is_some() {
            return Ok(known);
        }
        let plan = objects.get(Kind::InstallPlan, name).await?.map(Arc::new);
        self.0.lock().clone_from(&plan);
        Ok(plan)
    }
}
