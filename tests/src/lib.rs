//! The test harness: a real control plane, the real chart and binary, and a stand-in for OLM.
//! It knows the product only from outside, and handles objects as plain JSON (see [`Object`]).
//!
//! A test binary is a `[[test]]` with `harness = false`, whose `main` lists scenarios:
//!
//! ```no_run
//! use plangate_tests::*;
//!
//! fn main() -> std::process::ExitCode {
//!     Suite::new()
//!         .shared(scenarios![a_pin_holds_the_upgrade])
//!         .namespaced(scenarios![errors_are_retried])
//!         .run()
//! }
//!
//! async fn a_pin_holds_the_upgrade(ctx: TestContext) -> Result<()> {
//!     let [acorn] = ctx.packages(["acorn"]);
//!     ctx.publish(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
//!     ctx.apply(&ctx.pinned(&acorn, &["1.0.0"]).spec(json!({"severity": "low"}))).await?;
//!     ctx.installed(&acorn, "1.0.0").await?;
//!     ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed").await?;
//!     ctx.never_released(&[&acorn.csv("1.1.0")]).await
//! }
//!
//! async fn errors_are_retried(ctx: TestContext) -> Result<()> {
//!     let [acorn] = ctx.packages(["acorn"]);
//!     let controller = ctx.start_controller(&[]).await?;
//!     let approval = |to: &Target| to.is("patch", "installplans");
//!     let _rule = controller.proxy().inject_times(3, Fault::Status(500), approval);
//!     ctx.publish([acorn.bundle("1.0.0")]).await?;
//!     ctx.apply(&ctx.policy(&acorn)).await?;
//!     ctx.installed(&acorn, "1.0.0").await
//! }
//! ```
//!
//! - [`Suite`] says where scenarios run. Prefer `shared`, then `namespaced`; a cluster of one's own
//!   is costly.
//! - [`TestContext`] is a scenario's namespace and catalog, with waits. It is also a [`Cluster`]
//!   and an [`Api`].
//! - [`Olm`] is the stand-in. Pause it to write OLM's objects by hand, with [`objects`] or
//!   [`TestContext::offer`].
//! - [`outside()`] finds other people's files. A test that lacks them is listed as ignored.
//! - [`Cluster`], [`Controller`], [`Proxy`], [`PackageServer`] and [`Olm`] also work alone, without
//!   a suite.
//!
//! A failed scenario prints its namespace, its latest changes and the controller's log. A scenario
//! also fails if RBAC refuses the controller anything, or if any status of its policies breaks a
//! rule (see [`TestContext::walk_statuses`]). Build the binary first; `PLANGATE_PATIENCE=20`
//! shortens the waits while debugging.

mod api;
mod cluster;
mod context;
mod controller;
mod https;
mod informer;
mod json;
mod kind;
mod olm;
mod outside;
mod process;
mod proxy;
mod real_olm;
mod suite;
mod test_env;
mod tools;
mod wait;

pub use anyhow::{Context, Result, bail, ensure};
pub use serde_json::{Value, json};

pub use self::api::{Api, Refusal, refusal_code, tolerate};
pub use self::cluster::{
    Audited, Cluster, ClusterOptions, OlmCrds, RELEASE, peer_crd_stand_in, schemaless_crd,
};
pub use self::context::{Backup, TestContext, says};
pub use self::controller::{Controller, ControllerOptions, http_get};
pub use self::https::Target;
pub use self::informer::{Action, Change, Informer};
pub use self::json::{Object, now, parse_yaml, read_yaml};
pub use self::kind::*;
pub use self::olm::{
    Bundle, Catalog, Catalogs, Defect, GLOBAL_NAMESPACE, Health, Olm, Package, PackageServer,
    config_map_of, in_range, objects, unpacked,
};
pub use self::outside::{corpus_files, outside};
pub use self::process::{Process, Scratch, Tasks, free_port, run};
pub use self::proxy::{Fault, Proxy, RecordedRequest, Rule};
pub use self::suite::{Scenario, Suite};
pub use self::test_env::{Setup, TestEnv};
pub use self::tools::{files_in, plangate, repository, tool};
pub use self::wait::{Outcome, eventually, patience};
