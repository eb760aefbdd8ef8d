//! Whether another installation uses a CRD. Deleting it would delete that one's data.

use plangate_api::{
    ObjectKey,
    bundle::{Bundle, Requirement},
    keys,
    olm::Crd,
};

use super::context::AssessContext;

pub(super) enum Use {
    By(ObjectKey),
    /// This one has a requirement that cannot be read, such as a CEL rule.
    PerhapsBy(ObjectKey),
    /// Another operator names the CRD's group, so its kind decides.
    KindNeeded,
}

impl Use {
    pub fn words(&self) -> String {
        match self {
            Self::By(user) => format!("{user} uses it"),
            Self::PerhapsBy(user) => {
                format!("{user} has a requirement that cannot be read, and may use it")
            }
            Self::KindNeeded => {
                "another operator uses its API group, and its kind has not been read yet".into()
            }
        }
    }
}

pub(super) fn other_use(ctx: &AssessContext, crd: &Crd) -> Option<Use> {
    let (inventory, own_package) = (ctx.inventory, ctx.policy.package);
    let is_own =
        |package: &str, namespace: &str| (package, namespace) == (own_package, ctx.namespace);
    let shares = |package: &str, namespace: &str| {
        package == own_package
            || crd
                .meta
                .labels
                .has(&keys::operator_label(package, namespace))
    };
    let mut bundles = Vec::new();
    for csv in inventory.csvs.iter() {
        let namespace = &csv.meta.namespace;
        if namespace == ctx.namespace && csv.belongs_to(own_package) {
            continue;
        }
        if crd
            .operator_labels()
            .any(|label| csv.meta.labels.has(label))
            || csv.required_crds.contains(&crd.meta.name)
            || csv
                .bundle
                .package()
                .is_some_and(|package| shares(package, namespace))
        {
            return Some(Use::By(csv.meta.full_name()));
        }
        bundles.push((namespace, &csv.meta.name, &csv.bundle));
    }
    for subscription in inventory.subscriptions.iter() {
        let (package, namespace) = (&subscription.spec.package, &subscription.meta.namespace);
        if !is_own(package, namespace) && shares(package, namespace) {
            return Some(Use::By(subscription.meta.full_name()));
        }
    }
    for plan in inventory.plans.iter().filter(|plan| plan.is_running()) {
        let namespace = &plan.meta.namespace;
        let others = plan
            .csvs
            .iter()
            .filter(|csv| csv.bundle.package().is_none_or(|p| !is_own(p, namespace)));
        bundles.extend(others.map(|csv| (namespace, &csv.name, &csv.bundle)));
    }

    let mut doubt = None;
    for (namespace, name, bundle) in bundles {
        let Mentions {
            apis,
            packages,
            opaque,
        } = Mentions::of(bundle);
        let mut kinds = apis.iter().filter_map(|api| kind_in(api, crd.group()));
        // A package is required from the same namespace only.
        if kinds.clone().any(|kind| crd.kind() == Some(kind))
            || packages.iter().any(|p| is_own(p, namespace))
        {
            return Some(Use::By(ObjectKey::new(namespace, name)));
        } else if crd.kind().is_none() && kinds.next().is_some() {
            doubt = Some(Use::KindNeeded);
        } else if opaque {
            doubt.get_or_insert(Use::PerhapsBy(ObjectKey::new(namespace, name)));
        }
    }
    doubt
}

/// The kind of `group/version/kind`, if it is of this group.
fn kind_in<'a>(api: &'a str, group: &str) -> Option<&'a str> {
    Some(
        api.strip_prefix(group)?
            .strip_prefix('/')?
            .rsplit_once('/')?
            .1,
    )
}

/// What a bundle provides, and what its requirements name at any depth.
#[derive(Default)]
struct Mentions<'a> {
    apis: Vec<&'a str>,
    packages: Vec<&'a str>,
    opaque: bool,
}

impl<'a> Mentions<'a> {
    fn of(bundle: &'a Bundle) -> Self {
        let mut found = Self {
            apis: bundle.apis.iter().map(String::as_str).collect(),
            ..Self::default()
        };
        let mut pending: Vec<_> = bundle.requires.iter().collect();
        while let Some(requirement) = pending.pop() {
            match requirement {
                Requirement::Api(api) => found.apis.push(api),
                Requirement::Package { name, .. } => found.packages.push(name),
                Requirement::All(parts) | Requirement::Any(parts) | Requirement::Not(parts) => {
                    pending.extend(parts)
                }
                Requirement::Opaque => found.opaque = true,
                Requirement::Label(_) => {}
            }
        }
        found
    }
}
