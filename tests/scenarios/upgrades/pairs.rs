//! Real upgrades, each with the answers in the suite's `expected.json`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plangate_bundle::{Content, ObjectValidator, Reader, Targets, compare};
use serde_json::{Value, json};

use crate::manifests::{items, text};

const PERMISSION: [&str; 5] = ["scope", "group", "resource", "verb", "name"];

/// The suite's causes that reject or drop a value for certain, which have our names.
const BREAKS: [&str; 8] = [
    "fieldRemoved",
    "unknownFieldsDropped",
    "typeChanged",
    "requiredAdded",
    "noLongerNullable",
    "enumNarrowed",
    "boundTightened",
    "patternAdded",
];
/// Its causes that must not be reported. The rest cannot be decided from the schemas.
const NOISE: [&str; 4] = [
    "loosened",
    "mergeMarker",
    "changeInsideMapValue",
    "emptyDefaultAdded",
];

/// Its names for the ways of being sensitive, and ours.
const SENSITIVE: [(&str, &str); 12] = [
    ("CRD write", "CrdWrite"),
    ("RBAC write", "RbacWrite"),
    ("SCC use/write", "SecurityContextConstraints"),
    ("escalate/bind/impersonate", "Escalation"),
    ("nodes/proxy", "NodeProxy"),
    ("pods/exec", "PodExec"),
    ("secrets read", "SecretsRead"),
    ("secrets write", "SecretsWrite"),
    ("serviceaccounts/token", "ServiceAccountTokens"),
    ("webhook write", "WebhookWrite"),
    ("wildcard group/resource", "WildcardResource"),
    ("wildcard verb", "WildcardVerb"),
];

type Row = Vec<String>;

pub struct Pair {
    suite: PathBuf,
    expected: Value,
}

pub fn load(suite: &Path) -> Result<Vec<Pair>> {
    let file = suite.join("expected.json");
    let bytes = fs::read(&file).with_context(|| file.display().to_string())?;
    let all: Value = serde_json::from_slice(&bytes)?;
    ensure!(!items(&all["pairs"]).is_empty(), "the suite has no pairs");
    let pair = |expected: &Value| Pair {
        suite: suite.to_owned(),
        expected: expected.clone(),
    };
    Ok(items(&all["pairs"]).iter().map(pair).collect())
}

impl Pair {
    pub fn name(&self) -> String {
        let [operator, from, to] = ["operator", "from", "to"].map(|key| text(&self.expected[key]));
        format!("real_upgrades::{operator}::{from}_to_{to}")
    }

    fn read(&self, side: &str) -> Result<Content> {
        let operator = self.suite.join(text(&self.expected["operator"]));
        let mut reader = Reader::bundle();
        for entry in fs::read_dir(operator.join(text(&self.expected[side])))? {
            let entry = entry?;
            reader.add_file(
                &entry.file_name().to_string_lossy(),
                &fs::read(entry.path())?,
            )?;
        }
        Ok(reader.finish()?)
    }

    pub fn check(&self) -> Result<()> {
        let (old, new) = (self.read("from")?, self.read("to")?);
        let comparison = compare(&old, &new, Targets::Unknown);
        let found = serde_json::to_value(&comparison)?;
        self.check_permissions(&found)?;
        self.check_all_namespaces(&json!(compare(&old, &new, Targets::AllNamespaces)))?;
        self.check_versions(&found)?;
        self.check_schemas(&found)?;
        self.check_the_rest(&found)?;
        for version in &comparison.versions_to_validate {
            ObjectValidator::new(version)?;
        }
        Ok(())
    }

    fn check_permissions(&self, found: &Value) -> Result<()> {
        let expected = &self.expected;
        let added = rows(&found["addedPermissions"], &PERMISSION);
        same(
            "permissions",
            added,
            tuples(&expected["addedPermissions"], 0),
        )?;
        let for_others = rows(&found["addedForOthers"], &PERMISSION);
        same(
            "grants to others",
            for_others,
            tuples(&expected["addedForOthers"], 1),
        )?;

        // The suite does not look at what a shipped role aggregates.
        let mut roles = rows(&found["addedOutsideRoles"], &["scope", "kind", "name"]);
        roles.retain(|role| !role[1].is_empty());
        same(
            "outside roles",
            roles,
            tuples(&expected["addedExternalBindings"], 0),
        )?;

        let (mut ours, mut theirs) = (BTreeSet::new(), BTreeSet::new());
        for (their_name, our_name) in SENSITIVE {
            if items(&found["sensitive"]).contains(&json!(our_name)) {
                ours.insert(our_name);
            }
            if items(&expected["judged"]["sensitive"]).contains(&json!(their_name)) {
                theirs.insert(our_name);
            }
        }
        // The suite classes only what service accounts get.
        if items(&found["addedForOthers"]).is_empty() {
            return same("sensitive classes", ours, theirs);
        }
        ensure!(
            ours.is_superset(&theirs),
            "sensitive: {ours:?}, not {theirs:?}"
        );
        Ok(())
    }

    fn check_all_namespaces(&self, found: &Value) -> Result<()> {
        let mut ours = rows(&found["addedPermissions"], &PERMISSION);
        let mut theirs = tuples(&self.expected["addedPermissionsAllNamespaces"], 0);
        // The suite leaves out that OLM lets such an operator read namespaces.
        let is_from_olm =
            |row: &Row| row[2] == "namespaces" && matches!(&*row[3], "get" | "list" | "watch");
        ours.retain(|row| !is_from_olm(row));
        theirs.retain(|row| !is_from_olm(row));
        same("permissions in all namespaces", ours, theirs)
    }

    fn check_versions(&self, found: &Value) -> Result<()> {
        let mut ours = BTreeSet::new();
        let mut stored = BTreeSet::new();
        for mut row in rows(&found["crdChanges"], &["crd", "version", "event"]) {
            if row[2] == "storedVersionRemoved" {
                stored.insert(row[0].clone());
            }
            if matches!(&*row[2], "storedVersionRemoved" | "servedVersionRemoved") {
                row[2] = "versionRemoved".into();
            }
            ours.insert(row);
        }
        let mut theirs = tuples(&self.expected["crdLifecycle"], 0);
        let mut their_stored = BTreeSet::new();
        for finding in tuples(&self.expected["crdFindings"], 0) {
            let crd = finding[0].clone();
            match &*finding[3] {
                "scope" => theirs.insert(vec![crd, String::new(), "scopeChanged".into()]),
                "storedVersionRemoval" => their_stored.insert(crd),
                _ => false,
            };
        }
        same("CRD versions", ours, theirs)?;
        same("CRDs that lose a stored version", stored, their_stored)
    }

    fn check_schemas(&self, found: &Value) -> Result<()> {
        let mut ours = Vec::new();
        for change in items(&found["schemaChanges"]) {
            let mut row = row(change, &["crd", "version", "path", "cause"]);
            let path = row[2]
                .replace("[*]", ".items")
                .replace(".*", ".additionalProperties");
            row[2] = format!("^{path}");
            ours.push(row);
        }
        let mut theirs = tuples(&self.expected["judged"]["crdCauses"], 0);
        theirs.retain(|cause| !NOISE.contains(&&*cause[3]));

        for cause in theirs.iter().filter(|cause| BREAKS.contains(&&*cause[3])) {
            // The suite also lists each field of an object that has become, say, a string.
            let explains = |our: &&Row| {
                let is_below = cause[2].starts_with(&format!("{}.", our[2]));
                our[..] == cause[..4]
                    || (our[..2] == cause[..2] && is_below && our[3] == "typeChanged")
            };
            let times = ours.iter().filter(explains).count();
            ensure!(times == 1, "{cause:?} is found {times} times");
        }
        for our in &ours {
            let is_expected = theirs.iter().any(|cause| cause[..3] == our[..3]);
            ensure!(is_expected, "{our:?} is noise");
        }
        Ok(())
    }

    fn check_the_rest(&self, found: &Value) -> Result<()> {
        let expected = &self.expected;
        let mut webhooks = rows(&found["webhookChanges"], &["type", "name", "event"]);
        webhooks.retain(|row| row[2] == "added");
        let webhooks = webhooks.into_iter().map(|row| row[..2].to_vec()).collect();
        same("webhooks", webhooks, tuples(&expected["addedWebhooks"], 0))?;
        for (ours, key) in [
            (&found["images"]["added"], "addedImages"),
            (&found["images"]["removed"], "removedImages"),
            (&found["minKubeVersion"], "minKubeVersion"),
            (&found["maxOpenShiftVersion"], "maxOpenShiftVersion"),
            (&found["installModes"], "installModes"),
        ] {
            ensure!(
                *ours == expected[key],
                "{key}: {ours}, not {}",
                expected[key]
            );
        }
        Ok(())
    }
}

fn row(object: &Value, keys: &[&str]) -> Row {
    keys.iter()
        .map(|key| text(&object[key]).to_owned())
        .collect()
}

fn rows(objects: &Value, keys: &[&str]) -> BTreeSet<Row> {
    items(objects)
        .iter()
        .map(|object| row(object, keys))
        .collect()
}

/// Without the first `skip` columns.
fn tuples(lists: &Value, skip: usize) -> BTreeSet<Row> {
    let row = |list| {
        items(list)
            .iter()
            .skip(skip)
            .map(|cell| text(cell).to_owned())
            .collect()
    };
    items(lists).iter().map(row).collect()
}

fn same<T: Ord + std::fmt::Debug>(
    what: &str,
    ours: BTreeSet<T>,
    theirs: BTreeSet<T>,
) -> Result<()> {
    let extra: Vec<_> = ours.difference(&theirs).collect();
    let missing: Vec<_> = theirs.difference(&ours).collect();
    ensure!(
        ours == theirs,
        "{what}: extra {extra:?}, missing {missing:?}"
    );
    Ok(())
}
