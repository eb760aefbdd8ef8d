//! The OperatorGroup of a `musthave` policy.

use plangate_api::{
    Kind, ObjectKey,
    olm::OperatorGroup,
    text::{digest, list},
};
use plangate_resolver::equivalence;
use serde_json::{Map, Value, json};

use super::context::AssessContext;
use crate::{
    assessment::Assessment,
    condition::GROUP,
    evaluation::Evaluation,
    recorded::ObjectState,
    resolved::Validity,
    validated::DesiredGroup,
    write::{Write, replacing},
};

/// What the enforced policies of one namespace want of its one OperatorGroup.
pub(crate) struct Groups<'a> {
    /// Sorted by policy.
    stated: Vec<(&'a ObjectKey, &'a DesiredGroup)>,
}

impl<'a> Groups<'a> {
    pub fn new(evaluation: &'a Evaluation) -> Self {
        let installing = evaluation
            .policies
            .iter()
            .filter(|s| s.resolved.enforced && s.resolved.must_have && s.provider.is_none());
        let stated = installing.filter_map(|policy| match &policy.validity {
            Validity::Valid(validated) => Some((&policy.resolved.name, validated.group.as_ref()?)),
            _ => None,
        });
        Self {
            stated: stated.collect(),
        }
    }

    /// The policies that want the group of this name with another value in some field.
    fn disagreeing(&self, desired: &DesiredGroup) -> Vec<&ObjectKey> {
        let contradicts = |other: &DesiredGroup| {
            let differs = |(key, value)| {
                other
                    .spec
                    .get(key)
                    .is_some_and(|theirs| !equivalence::same(value, theirs))
            };
            other.name == desired.name && desired.spec.iter().any(differs)
        };
        self.stated
            .iter()
            .filter(|(_, other)| contradicts(other))
            .map(|(policy, _)| *policy)
            .collect()
    }

    /// The policy that creates the group. A second group would stop OLM in the whole namespace, so
    /// there is only one.
    fn creator(&self) -> Option<&ObjectKey> {
        self.stated
            .iter()
            .rev()
            .max_by_key(|(_, group)| group.spec.len())
            .map(|(policy, _)| *policy)
    }
}

pub(super) fn is_named_right(ctx: &AssessContext, group: &OperatorGroup) -> bool {
    match &ctx.validated.group {
        Some(desired) => desired.name == group.meta.name,
        None => group.meta.generate_name.strip_suffix('-') == Some(ctx.namespace),
    }
}

pub(super) fn wanted_name(ctx: &AssessContext) -> ObjectKey {
    ctx.here(
        ctx.validated
            .group
            .as_ref()
            .map_or("-", |desired| &desired.name),
    )
}

/// Reports two groups or more, under which OLM does nothing and says nothing.
pub(super) fn too_many(groups: &[OperatorGroup], out: &mut Assessment) {
    let names = list(groups.iter().map(|group| &group.meta.name));
    let message = format!(
        "the namespace has several OperatorGroups ({names}), so OLM installs nothing there"
    );
    out.set_condition(
        GROUP,
        false,
        "TooManyOperatorGroups",
        format!("{message}; delete all but one"),
    );
    for group in groups {
        out.relate(group, false, "one of several");
    }
}

pub(super) fn assess(ctx: &AssessContext, groups: &Groups, out: &mut Assessment) {
    const KIND: Kind = Kind::OperatorGroup;
    let desired = ctx.validated.group.as_ref();
    let disagreeing = match desired {
        Some(desired) if ctx.policy.resolved.enforced => groups.disagreeing(desired),
        _ => Vec::new(),
    };
    let live = ctx.inventory.groups.in_namespace(ctx.namespace);
    match (live, desired) {
        ([_, _, ..], _) => too_many(live, out),
        _ if !disagreeing.is_empty() => {
            let others = list(disagreeing);
            let message = format!(
                "spec.operatorGroup contradicts that of {others}, so neither is applied; make \
                 them agree"
            );
            out.set_condition_of(KIND, false, ObjectState::Mismatch, message);
            match live.first() {
                Some(group) => out.relate(group, false, "wanted differently by another policy"),
                None => out.relate_absent(
                    KIND,
                    wanted_name(ctx),
                    false,
                    "wanted differently by another policy",
                ),
            }
        }
        ([], _) => {
            out.set_condition_of(
                KIND,
                false,
                ObjectState::Missing,
                "the namespace has no OperatorGroup, so OLM installs nothing there",
            );
            out.relate_absent(KIND, wanted_name(ctx), false, "not found");
            if groups
                .creator()
                .is_none_or(|creator| *creator == ctx.policy.resolved.name)
            {
                out.want(create(ctx));
            }
        }
        ([group], None) => {
            if is_named_right(ctx, group) {
                out.set_condition_of(
                    KIND,
                    true,
                    ObjectState::Matches,
                    "the OperatorGroup is as the policy wants it",
                );
            } else {
                out.set_condition(
                    GROUP,
                    true,
                    "PreexistingOperatorGroupFound",
                    "the policy states no OperatorGroup and uses the existing one",
                );
            }
            out.relate(group, true, "found as expected");
        }
        ([group], Some(desired)) if desired.name != group.meta.name => {
            let (is, should) = (&group.meta.name, &desired.name);
            let message = format!(
                "the namespace has the OperatorGroup {is}, not {should}; delete it, or name it in \
                 the policy"
            );
            out.set_condition_of(KIND, false, ObjectState::Mismatch, message);
            out.relate(group, false, "not the one that the policy names");
            out.relate_absent(KIND, wanted_name(ctx), false, "not found");
        }
        ([group], Some(desired)) => compare(group, desired, out),
    }
}

fn compare(group: &OperatorGroup, desired: &DesiredGroup, out: &mut Assessment) {
    let changes: Map<_, _> = (desired.spec.iter())
        .map(|(key, stated)| (key, stated, group.spec.get(key).unwrap_or(&Value::Null)))
        .filter(|(_, stated, live)| !equivalence::same(stated, live))
        .map(|(key, stated, live)| (key.clone(), replacing(live, stated)))
        .collect();
    if changes.is_empty() {
        out.set_condition_of(
            Kind::OperatorGroup,
            true,
            ObjectState::Matches,
            "the OperatorGroup is as the policy wants it",
        );
        return out.relate(group, true, "found as expected");
    }
    let message = format!(
        "the OperatorGroup differs from the policy in {}",
        list(changes.keys())
    );
    out.set_condition_of(Kind::OperatorGroup, false, ObjectState::Mismatch, message);
    out.relate(group, false, "differs from the policy");
    out.want(Write::patch(group, json!({"spec": changes})));
}

fn create(ctx: &AssessContext) -> Write {
    let namespace = ctx.namespace;
    match &ctx.validated.group {
        Some(desired) => Write::create(
            Kind::OperatorGroup,
            wanted_name(ctx),
            json!({"spec": desired.spec}),
        ),
        // The name is fixed, so that a retry after a lost reply cannot make a second group.
        None => Write::create(
            Kind::OperatorGroup,
            ctx.here(&format!("{namespace}-{}", &digest([namespace])[..5])),
            json!({"metadata": {"generateName": format!("{namespace}-")}, "spec": {}}),
        ),
    }
}
