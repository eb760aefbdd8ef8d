//! The API server's own record of what ServiceAccounts, and so the controller, asked of it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::https::Target;
use crate::json::Object;

/// One request. A watch is listed once, when it starts.
#[derive(Clone, Debug)]
pub struct Audited {
    pub target: Target,
    pub user: String,
    pub user_agent: String,
    pub code: u64,
    /// When it was answered.
    pub at: jiff::Timestamp,
    /// RBAC refused it, which not every 403 means.
    pub unauthorized: bool,
}

pub(super) fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
    })
}

pub(super) struct AuditLog {
    reader: BufReader<File>,
    /// The server may be in the middle of a line.
    line: Vec<u8>,
    entries: Vec<Audited>,
}

impl AuditLog {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            reader: BufReader::new(File::open(path)?),
            line: Vec::new(),
            entries: Vec::new(),
        })
    }

    pub fn read(&mut self) -> Result<&[Audited]> {
        while self.reader.read_until(b'\n', &mut self.line)? > 0 && self.line.ends_with(b"\n") {
            let event: Value = serde_json::from_slice(&std::mem::take(&mut self.line))?;
            let code = event["responseStatus"]["code"].as_u64().unwrap_or_default();
            if event["verb"] == "watch" && event["stage"] == "ResponseComplete" && code == 200 {
                continue;
            }
            let mut target = Target::parse("GET", &event.text("/requestURI").parse()?);
            target.verb = event.text("/verb").to_owned();
            target.name = event.text("/objectRef/name").to_owned();
            self.entries.push(Audited {
                target,
                user: event.text("/user/username").to_owned(),
                user_agent: event.text("/userAgent").to_owned(),
                code,
                at: event.text("/stageTimestamp").parse()?,
                unauthorized: event["annotations"]["authorization.k8s.io/decision"] == "forbid",
            });
        }
        Ok(&self.entries)
    }
}
