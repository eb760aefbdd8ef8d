//! A namespace with one waiting plan, described operator by operator, and the OLM objects that
//! stand for it.

use std::sync::Arc;

use jiff::SignedDuration;
use plangate_api::keys;
use plangate_api::spec::{Dependencies, Neighbors, SharedPlans};
use plangate_resolver::window::Window;
use plangate_resolver::{ClaimKind, DesiredSubscription, Parts, Rules};
use serde_json::{Value, json};

use crate::world::{NAMESPACE, World, after, claim, open, patch, within};

pub const PLAN: &str = "install-1";
/// How long ago the plan was made, in seconds.
pub const PLAN_AGE: i64 = 3600;

/// One package. Its versions are whole numbers: 2 stands for the CSV `<package>.v2.0.0`.
#[derive(Clone, Debug, Default)]
pub struct Operator {
    pub package: String,
    pub installed: Option<Release>,
    /// The Subscription still names the installed CSV, but somebody has deleted it.
    pub csv_deleted: bool,
    pub planned: Option<Release>,
    pub subscriber: Subscriber,
    /// The plan has a step that creates a Subscription.
    pub plan_subscribes: bool,
    pub fault: Option<Fault>,
    pub policies: Vec<Policy>,
}

#[derive(Clone, Debug, Default)]
pub struct Release {
    pub version: u8,
    pub needs: Vec<Need>,
}

/// Each names a package. A package provides one API and one label, both named after it.
#[derive(Clone, Debug)]
pub enum Need {
    Versions(String, std::ops::RangeInclusive<u8>),
    Api(String),
    Label(String),
    Either(String, String),
    Not(String),
    Cel,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Subscriber {
    Nobody,
    #[default]
    Manual,
    Automatic,
    Olm,
    /// The Subscription of this package owns it.
    Suite(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Unreadable,
    TwoSubscriptions,
    WantsAnotherCsv,
    WantsAnotherCatalog,
    JustRetargeted,
    LabelStripped,
    LabelForged,
    ChannelDrifted,
}

#[derive(Clone, Debug)]
pub enum Policy {
    MustHave(Terms),
    MustNotHave,
    Invalid,
    Unresolved,
}

#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub up_to: Option<u8>,
    pub no_upgrades: bool,
    /// Whether the minimum age is reached, if there is one.
    pub old_enough: Option<bool>,
    pub window_open: Option<bool>,
    pub dependencies: Dependencies,
    /// `parts: ["*"]`.
    pub any_part: bool,
    pub neighbors: Neighbors,
    pub shared_plans: SharedPlans,
}

impl Terms {
    fn rules(&self) -> Rules {
        let window =
            |open| Window::new(&[], if open { "11:00" } else { "13:00" }, "2h", None).unwrap();
        Rules {
            subscription: DesiredSubscription {
                channel: Some("stable".into()),
                ..DesiredSubscription::default()
            },
            upgrades: !self.no_upgrades,
            minimum_age: self
                .old_enough
                .map(|enough| SignedDuration::from_secs(if enough { 60 } else { 2 * PLAN_AGE })),
            windows: self.window_open.map(window).into_iter().collect(),
            dependencies: self.dependencies,
            parts: Parts(self.any_part.then(|| "*".to_owned()).into_iter().collect()),
            neighbors: self.neighbors,
            shared_plans: self.shared_plans,
            ..self
                .up_to
                .map_or_else(open, |version| within(&format!("<={version}")))
        }
    }
}

impl Need {
    fn property(&self) -> Value {
        let package =
            |name: &str| json!({"package": {"packageName": name, "versionRange": ">=0.0.0"}});
        let (r#type, value) = match self {
            Self::Versions(name, versions) => {
                let range = format!(">={}.0.0 <={}.0.0", versions.start(), versions.end());
                (
                    "olm.package.required",
                    json!({"packageName": name, "versionRange": range}),
                )
            }
            Self::Api(name) => ("olm.gvk.required", api(name)),
            Self::Label(name) => ("olm.label.required", json!({"label": name})),
            Self::Either(one, other) => (
                "olm.constraint",
                json!({"any": {"constraints": [package(one), package(other)]}}),
            ),
            Self::Not(name) => (
                "olm.constraint",
                json!({"not": {"constraints": [package(name)]}}),
            ),
            Self::Cel => ("olm.constraint", json!({"cel": {"rule": "true"}})),
        };
        json!({"type": r#type, "value": value})
    }
}

fn api(package: &str) -> Value {
    json!({"group": "example.com", "version": "v1", "kind": package})
}

impl Operator {
    pub fn csv(&self, release: &Release) -> String {
        format!("{}.v{}.0.0", self.package, release.version)
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    fn properties(&self, release: &Release) -> String {
        let version = format!("{}.0.0", release.version);
        let own = [
            json!({
                "type": "olm.package",
                "value": {"packageName": self.package, "version": version},
            }),
            json!({"type": "olm.gvk", "value": api(&self.package)}),
            json!({"type": "olm.label", "value": {"label": self.package}}),
        ];
        let needs = release.needs.iter().map(Need::property);
        json!({"properties": own.into_iter().chain(needs).collect::<Value>()}).to_string()
    }

    fn steps(&self) -> Vec<Value> {
        let Some(release) = &self.planned else {
            return vec![];
        };
        let name = self.csv(release);
        let step = |kind: &str, manifest: Value| {
            let manifest = manifest.to_string();
            let resource = json!({
                "kind": kind,
                "name": name,
                "manifest": manifest,
                "sourceName": "main",
                "sourceNamespace": "olm",
            });
            json!({"resolving": name, "resource": resource, "status": "Unknown"})
        };
        let properties = if self.has(Fault::Unreadable) {
            "{".to_owned()
        } else {
            self.properties(release)
        };
        let csv = step(
            "ClusterServiceVersion",
            json!({"kind": "ConfigMap", "properties": properties}),
        );
        let subscription = self
            .plan_subscribes
            .then(|| step("Subscription", json!({"spec": {"name": self.package}})));
        [csv].into_iter().chain(subscription).collect()
    }

    fn subscription(&self, name: &str) -> Value {
        let installed = self
            .installed
            .as_ref()
            .map(|release| self.csv(release))
            .unwrap_or_default();
        let current = self
            .planned
            .as_ref()
            .map_or(installed.clone(), |release| self.csv(release));
        let current = if self.has(Fault::WantsAnotherCsv) {
            format!("{}.v9.0.0", self.package)
        } else {
            current
        };
        let is_manual = self.subscriber == Subscriber::Manual;
        let mut object = json!({
            "kind": "Subscription",
            "metadata": {"name": name, "namespace": NAMESPACE, "uid": name},
            "spec": {
                "name": self.package,
                "channel": if self.has(Fault::ChannelDrifted) { "fast" } else { "stable" },
                "source": if self.has(Fault::WantsAnotherCatalog) { "other" } else { "main" },
                "sourceNamespace": "olm",
                "installPlanApproval": if is_manual { "Manual" } else { "Automatic" },
            },
            "status": {
                "installedCSV": installed,
                "currentCSV": current,
                "installPlanRef": {"name": PLAN, "uid": PLAN},
                "conditions": [{"type": "InstallPlanPending", "status": "True"}],
            },
        });
        match &self.subscriber {
            Subscriber::Olm => {
                object["metadata"]["annotations"][keys::OLM_GENERATED_BY] = json!("install-0")
            }
            Subscriber::Suite(owner) => {
                let owner = json!({
                    "apiVersion": "operators.coreos.com/v1alpha1",
                    "kind": "Subscription",
                    "name": owner,
                    "uid": owner,
                });
                object["metadata"]["ownerReferences"] = json!([owner]);
            }
            _ => {}
        }
        if self.has(Fault::JustRetargeted) {
            object["metadata"]["annotations"][keys::RETARGETED_AT] = json!(after(-PLAN_AGE - 5));
        }
        if self.has(Fault::LabelForged) {
            patch(&mut object, "someone-else");
        } else if !self.policies.is_empty() && !self.has(Fault::LabelStripped) {
            patch(&mut object, &self.package);
        }
        object
    }
}

pub fn build(operators: &[Operator]) -> World {
    let mut world = World::default();
    for operator in operators {
        let package = &operator.package;
        if operator.subscriber != Subscriber::Nobody {
            world.objects.push(operator.subscription(package));
            world.objects.extend(
                operator
                    .has(Fault::TwoSubscriptions)
                    .then(|| operator.subscription(&format!("{package}-2"))),
            );
        }
        if let Some(release) = operator
            .installed
            .as_ref()
            .filter(|_| !operator.csv_deleted)
        {
            let annotations = json!({keys::OLM_PROPERTIES: operator.properties(release)});
            let metadata = json!({
                "name": operator.csv(release),
                "namespace": NAMESPACE,
                "annotations": annotations,
            });
            world
                .objects
                .push(json!({"kind": "ClusterServiceVersion", "metadata": metadata}));
        }
        for (index, policy) in operator.policies.iter().enumerate() {
            let claim_kind = match policy {
                Policy::MustHave(terms) => ClaimKind::Wants(Arc::new(terms.rules())),
                Policy::MustNotHave => ClaimKind::Forbids(SharedPlans::Split),
                Policy::Invalid => ClaimKind::Invalid("a field is wrong".into()),
                Policy::Unresolved => ClaimKind::Unresolved("a look-up".into()),
            };
            world.claims.push(claim(
                &format!("{package}{}", "-again".repeat(index)),
                package,
                claim_kind,
            ));
        }
    }
    world.objects.push(json!({
        "kind": "InstallPlan",
        "metadata": {
            "name": PLAN,
            "namespace": NAMESPACE,
            "uid": PLAN,
            "creationTimestamp": after(-PLAN_AGE),
        },
        "spec": {"approved": false, "generation": 1},
        "status": {
            "phase": "RequiresApproval",
            "plan": operators.iter().flat_map(Operator::steps).collect::<Value>(),
        },
    }));
    world
}

/// A first install of version 1, to which a person has subscribed.
pub fn install(package: &str) -> Operator {
    Operator {
        package: package.into(),
        planned: Some(Release {
            version: 1,
            needs: vec![],
        }),
        ..Operator::default()
    }
}

/// An upgrade from version 1 to version 2.
pub fn upgrade(package: &str) -> Operator {
    Operator {
        planned: Some(Release {
            version: 2,
            needs: vec![],
        }),
        ..settled(package)
    }
}

/// Version 1, installed, and not in the plan.
pub fn settled(package: &str) -> Operator {
    Operator {
        installed: install(package).planned,
        planned: None,
        ..install(package)
    }
}

/// A first install that OLM has brought in.
pub fn dependency(package: &str) -> Operator {
    Operator {
        subscriber: Subscriber::Nobody,
        plan_subscribes: true,
        ..install(package)
    }
}

impl Operator {
    pub fn by(self, subscriber: Subscriber) -> Self {
        Self { subscriber, ..self }
    }

    pub fn but(self, fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            ..self
        }
    }

    pub fn under(mut self, policy: Policy) -> Self {
        self.policies.push(policy);
        self
    }

    pub fn allowed(self) -> Self {
        self.on(|_| {})
    }

    /// Under a `musthave` policy that allows everything but what `restrict` says.
    pub fn on(self, restrict: impl FnOnce(&mut Terms)) -> Self {
        let mut terms = Terms::default();
        restrict(&mut terms);
        self.under(Policy::MustHave(terms))
    }

    /// Adds a need to the planned release, or else to the installed one.
    pub fn needing(mut self, need: Need) -> Self {
        self.planned
            .as_mut()
            .or(self.installed.as_mut())
            .unwrap()
            .needs
            .push(need);
        self
    }

    pub fn needs(self, package: &str) -> Self {
        self.needing(Need::Versions(package.into(), 0..=9))
    }
}
