//! A policy as a hub delivers it, and what scenarios expect of it.

use std::time::Duration;

use plangate_tests::*;

pub const MANAGED: &str = "operatorpolicy.policy.open-cluster-management.io/managed";
pub const PARENT: &str = "parent";
pub const PARENT_UID: &str = "0b0c6a52-7f0e-4d0b-9a55-3f3c1d2e4a10";

/// The type of a condition.
#[derive(Clone, Copy)]
pub struct Type(pub &'static str);

pub const OVERALL: Type = Type("Compliant");
pub const VALID: Type = Type("ValidPolicySpec");
pub const GROUP: Type = Type("OperatorGroupCompliant");
pub const SUBSCRIBED: Type = Type("SubscriptionCompliant");
pub const PLANNED: Type = Type("InstallPlanCompliant");
pub const INSTALLED: Type = Type("ClusterServiceVersionCompliant");
pub const CRDS: Type = Type("CustomResourceDefinitionCompliant");
pub const DEPLOYED: Type = Type("DeploymentCompliant");
pub const UNHEALTHY: Type = Type("CatalogSourcesUnhealthy");
pub const UNDEPRECATED: Type = Type("NoDeprecations");
pub const MINOR: Type = Type("MinorChannelUpgradeAvailable");
pub const AVAILABLE: Type = Type("Available");
pub const PROGRESSING: Type = Type("Progressing");
pub const DEGRADED: Type = Type("Degraded");

pub const COMPLIANT: Expected = OVERALL.is("Compliant");
pub const NONCOMPLIANT: Expected = OVERALL.not("NonCompliant");
pub const VALIDATED: Expected = VALID.is("PolicyValidated");
pub const INVALID: Expected = VALID.not("InvalidPolicySpec");

impl Type {
    const fn with(self, status: &'static str, reason: &'static str) -> Expected<'static> {
        Expected {
            condition: self.0,
            status,
            reason,
            words: "",
        }
    }

    pub const fn is(self, reason: &'static str) -> Expected<'static> {
        self.with("True", reason)
    }

    pub const fn not(self, reason: &'static str) -> Expected<'static> {
        self.with("False", reason)
    }

    pub const fn unknown(self) -> Expected<'static> {
        self.with("Unknown", "InvalidPolicySpec")
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Expected<'a> {
    condition: &'static str,
    status: &'static str,
    reason: &'static str,
    words: &'a str,
}

impl Expected<'_> {
    /// Its message contains these words.
    pub fn saying(self, words: &str) -> Expected<'_> {
        Expected {
            condition: self.condition,
            status: self.status,
            reason: self.reason,
            words,
        }
    }

    pub fn is_met(&self, policy: &Value) -> bool {
        let found = policy.condition(self.condition);
        found["status"] == self.status
            && found["reason"] == self.reason
            && found.text("/message").contains(self.words)
    }
}

pub fn inform(policy: Value) -> Value {
    policy.spec(json!({"remediationAction": "inform"}))
}

pub fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

/// The `relatedObjects` of one kind.
pub fn related<'a>(policy: &'a Value, kind: Kind) -> Vec<&'a Value> {
    policy
        .items("/status/relatedObjects")
        .iter()
        .filter(|entry| entry.text("/object/kind") == kind.kind)
        .collect()
}

/// Publishes 1.0.0 of a new package.
pub async fn published(ctx: &TestContext) -> Result<Package> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    Ok(acorn)
}

/// A second namespace, with a catalog of its own.
pub async fn another_namespace(ctx: &TestContext, name: &str) -> Result<TestContext> {
    TestContext::new(ctx.env.clone(), &ctx.unique(name), false).await
}

/// Fails if anything of these kinds has ever been created in the namespace.
pub async fn never_created(ctx: &TestContext, step: &str, kinds: &[Kind<'_>]) -> Result<()> {
    ctx.quiet(Duration::from_secs(1)).await?;
    for kind in kinds {
        ensure!(
            ctx.ever_created(*kind).is_empty(),
            "{step}: a {} was created",
            kind.kind
        );
    }
    Ok(())
}

pub struct TestPolicy {
    ctx: TestContext,
    pub name: String,
}

impl TestPolicy {
    /// Creates the policy with the owner and the labels that a hub gives it.
    pub async fn deliver(ctx: &TestContext, policy: Value) -> Result<Self> {
        let owner = json!({
            "apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy",
            "name": PARENT, "uid": PARENT_UID, "controller": true,
        });
        let labels = json!({
            "policy.open-cluster-management.io/policy": PARENT,
            "policy.open-cluster-management.io/cluster-name": "east",
            "policy.open-cluster-management.io/cluster-namespace": "east",
        });
        let created = ctx
            .create(
                &policy.with(json!({"metadata": {"ownerReferences": [owner], "labels": labels}})),
            )
            .await?;
        Ok(Self {
            ctx: ctx.clone(),
            name: created.name().to_owned(),
        })
    }

    /// Delivers a policy, and waits until it has installed 1.0.0 and is compliant.
    pub async fn installing(ctx: &TestContext, policy: Value, package: &Package) -> Result<Self> {
        let policy = Self::deliver(ctx, policy).await?;
        ctx.installed(package, "1.0.0").await?;
        policy
            .shows(
                "the install",
                &[COMPLIANT, INSTALLED.is("InstallSucceeded")],
            )
            .await?;
        Ok(policy)
    }

    pub async fn patch(&self, patch: Value) -> Result<Value> {
        self.ctx
            .patch(POLICY, &self.ctx.ns, &self.name, patch)
            .await
    }

    pub async fn edit(&self, spec: Value) -> Result<Value> {
        self.patch(json!({"spec": spec})).await
    }

    pub async fn enforce(&self) -> Result<Value> {
        self.edit(json!({"remediationAction": "enforce"})).await
    }

    /// Sets one member of `complianceConfig`.
    pub async fn rule(&self, situation: &str, verdict: &str) -> Result<Value> {
        self.edit(json!({"complianceConfig": {situation: verdict}}))
            .await
    }

    /// Waits for a current status with all these conditions, and for its record on the parent.
    /// Returns the policy.
    pub async fn shows(&self, step: &str, expected: &[Expected<'_>]) -> Result<Value> {
        let all_met = |policy: &Value| expected.iter().all(|expected| expected.is_met(policy));
        let policy = self
            .ctx
            .until_policy(&self.name, &format!("{step}: {expected:?}"), all_met)
            .await?;
        self.recorded(step, policy.condition(OVERALL.0).text("/message"))
            .await?;
        Ok(policy)
    }

    /// Waits until the related objects of a kind are these, by name and `compliant`. Returns them.
    pub async fn lists(
        &self,
        step: &str,
        kind: Kind<'_>,
        expected: &[(&str, &str)],
    ) -> Result<Vec<Value>> {
        let as_expected = |policy: &Value| {
            let entries = related(policy, kind).into_iter();
            entries
                .map(|e| (e.text("/object/metadata/name"), e.text("/compliant")))
                .eq(expected.iter().copied())
        };
        let what = format!("{step}: the related {} {expected:?}", kind.kind);
        Ok(related(
            &self
                .ctx
                .until_policy(&self.name, &what, as_expected)
                .await?,
            kind,
        )
        .into_iter()
        .cloned()
        .collect())
    }

    /// Waits for a hold for which OLM is to blame, with these words in its message and its remedy.
    pub async fn is_blocked(&self, message: &str, remedy: &str) -> Result<Value> {
        let fits = |hold: &Value| {
            hold["reason"] == "OlmBlocked"
                && hold.text("/message").contains(message)
                && hold.text("/remedy").contains(remedy)
        };
        let what = format!("a hold that says {message:?} and {remedy:?}");
        self.ctx
            .until_policy(&self.name, &what, |policy| {
                policy.items("/status/holds").iter().any(fits)
            })
            .await
    }

    /// Its compliance records, oldest first.
    pub async fn records(&self) -> Result<Vec<Value>> {
        let mut events = self.ctx.list(EVENT, &self.ctx.ns).await?;
        events.retain(|event| event["reason"] == format!("policy: {}/{}", self.ctx.ns, self.name));
        events.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(events)
    }

    /// Waits for a record that contains these words, and returns its place among the records.
    pub async fn recorded(&self, step: &str, words: &str) -> Result<usize> {
        let check = || async {
            Ok(self
                .records()
                .await?
                .iter()
                .position(|e| e.text("/message").contains(words)))
        };
        self.ctx
            .until(&format!("{step}: a record that says {words:?}"), check)
            .await
    }
}
