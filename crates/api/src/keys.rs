//! Labels and annotations that plangate reads or writes. Those it writes are a stored format.

/// Label (empty) and annotation (`<policy namespace>.<policy name>`) of a governed Subscription.
pub const MANAGED: &str = "operatorpolicy.policy.open-cluster-management.io/managed";
/// On a Subscription: the approval mode that it had before a policy first claimed it.
pub const ORIGINAL_APPROVAL: &str = "plangate/original-approval";
/// On a Subscription with no policy: it was `Automatic`, and is `Manual` so that OLM cannot pass
/// this policy's veto.
pub const MANUAL_FOR: &str = "plangate/manual-for";
/// On a Subscription: JSON, the vetoes of its namespace that have no Subscription of their own to
/// be remembered on.
pub const VETOES: &str = "plangate/vetoes";
/// On a Subscription: the policy that created it, spelled as in [`MANAGED`].
pub const CREATED_BY: &str = "plangate/created-by";
/// On a Subscription: when plangate last changed its channel, catalog or `startingCSV`.
pub const RETARGETED_AT: &str = "plangate/retargeted-at";
/// On a Subscription: takes the place of [`OLM_GENERATED_BY`].
pub const GENERATED_BY: &str = "plangate/generated-by";
/// On a Subscription: JSON, when each coming CSV was first listed or offered.
pub const OFFERED: &str = "plangate/offered";
/// On a Subscription: JSON, the last plan deleted because the channel had moved past its CSV.
pub const REPLANNED: &str = "plangate/replanned";
/// On a Subscription: JSON, changed only to make OLM resolve again.
pub const NUDGED: &str = "plangate/nudged";
/// On a Subscription: the failed CSV that is being replaced. The steps of a recovery remove the
/// other signs of it.
pub const RECOVERING: &str = "plangate/recovering";
/// On a Subscription that has installed nothing: when the policy that created it was found to be
/// gone.
pub const ABANDONED_AT: &str = "plangate/abandoned-at";
/// On a Subscription: JSON, the `startingCSV`s that OLM could not resolve together.
pub const CLASHES: &str = "plangate/clashes";
/// On a Subscription: JSON, the CSV that lacks only its turn, and since when.
pub const READY: &str = "plangate/ready";
/// On an InstallPlan: JSON, the policy and generation that allowed each CSV.
pub const APPROVAL: &str = "plangate/approval";
/// On an InstallPlan that plangate made: the name of the plan that it is a part of.
pub const SPLIT_FROM: &str = "plangate/split-from";
/// On an InstallPlan: why a person has approved it past the guard.
pub const OVERRIDE: &str = "plangate/override";
/// Label of a Namespace: with `"true"`, only plangate may approve there.
pub const GUARDED: &str = "plangate/guarded";
/// On a policy: the commit that it is from, or any other text for the history.
pub const REVISION: &str = "plangate/revision";
/// Label of a ConfigMap that holds one operator's history. Its value is the format.
pub const HISTORY: &str = "plangate/history";
/// On the Lease: the leader's `--max-concurrent-upgrades`, so that the commands know it.
pub const MAX_CONCURRENT_UPGRADES: &str = "plangate/max-concurrent-upgrades";
/// On a Namespace: `"true"` stops plangate there.
pub const PAUSED: &str = "plangate/paused";
/// On a policy: plangate's own spec fields as YAML, for clusters whose CRD would drop them.
pub const SPEC: &str = "plangate/spec";

pub const DISABLE_TEMPLATES: &str = "policy.open-cluster-management.io/disable-templates";
pub const OLM_COPIED_FROM: &str = "olm.copiedFrom";
pub const OLM_GENERATED_BY: &str = "olm.generated-by";
pub const OLM_OPERATOR_PREFIX: &str = "operators.coreos.com/";
pub const OLM_PROPERTIES: &str = "operatorframework.io/properties";
pub const OLM_TARGET_NAMESPACES: &str = "olm.targetNamespaces";

/// Whether a label or annotation is worth keeping in memory.
pub(crate) fn is_read(key: &str) -> bool {
    const PREFIXES: [&str; 14] = [
        "plangate/",
        MANAGED,
        DISABLE_TEMPLATES,
        OLM_COPIED_FROM,
        OLM_GENERATED_BY,
        OLM_OPERATOR_PREFIX,
        OLM_PROPERTIES,
        OLM_TARGET_NAMESPACES,
        // Signs of other tools that manage a Subscription.
        "app.kubernetes.io/instance",
        "app.kubernetes.io/managed-by",
        "argocd.argoproj.io/",
        "helm.toolkit.fluxcd.io/",
        "kustomize.toolkit.fluxcd.io/",
        "meta.helm.sh/",
    ];
    PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// OLM's name for one installation: `<package>.<namespace>`, cut to fit a label.
pub fn operator_key(package: &str, namespace: &str) -> String {
    let key = format!("{package}.{namespace}");
    key[..key.floor_char_boundary(63)]
        .trim_end_matches(['.', '_', '-'])
        .to_owned()
}

/// The label that OLM puts on the parts of one installation.
pub fn operator_label(package: &str, namespace: &str) -> String {
    format!("{OLM_OPERATOR_PREFIX}{}", operator_key(package, namespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_operator_key_is_cut_and_ends_in_a_letter_or_digit() {
        assert_eq!(operator_key("acorn", "operators"), "acorn.operators");
        assert_eq!(operator_key(&"a".repeat(62), "operators"), "a".repeat(62));
        assert_eq!(
            operator_key(&"a".repeat(60), "operators"),
            format!("{}.op", "a".repeat(60))
        );
    }
}
