//! The test harness: a real control plane, the real chart and binary, and a stand-in for OLM.

mod api;
mod cluster;
mod controller;
mod https;
mod json;
mod kind;
mod process;
mod proxy;
mod tools;
mod wait;

pub use anyhow::{Context, Result, bail, ensure};
pub use serde_json::{Value, json};

pub use self::api::{Api, Refusal, refusal_code, tolerate};
pub use self::cluster::{Audited, Cluster, ClusterOptions, OlmCrds, RELEASE, schemaless_crd};
pub use self::controller::{Controller, ControllerOptions, http_get};
pub use self::https::Target;
pub use self::json::{Object, now, parse_yaml, read_yaml};
pub use self::kind::*;
pub use self::process::{Process, Scratch, Tasks, free_port, run};
pub use self::proxy::{Fault, Proxy, Rule, Seen};
pub use self::tools::{plangate, repository, shared, tool};
pub use self::wait::{Outcome, eventually, patience};
