//! The OperatorGroup of a `musthave` policy.

use plangate_api::{
    Kind, Name,
    olm::OperatorGroup,
    text::{digest, list},
};
use plangate_resolver::equivalence;
use serde_json::{Map, Value, json};

use super::case::Case;
use crate::{
    assessment::Assessment,
    condition::GROUP,
    evaluation::Evaluation,
    intent::WantedGroup,
    reading::State,
    recorded::ObjectState,
    write::{Write, replacing},
};

/// What the enforced policies of one namespace want of its one OperatorGroup.
pub(crate) struct Groups<'a> {
    /// Sorted by policy.
    stated: Vec<(&'a Name, &'a WantedGroup)>,
}

impl<'a> Groups<'a> {
    pub fn new(evaluation: &'a Evaluation) -> Self {
        let installing = evaluation
            .subjects
            .iter()
            .filter(|s| s.reading.enforced && s.reading.must_have && s.provider.is_none());
        let stated = installing.filter_map(|subject| match &subject.state {
            State::Valid(intent) => Some((&subject.reading.name, intent.group.as_ref()?)),
            _ => None,
        });
        Self {
            stated: stated.collect(),
        }
    }

    /// The policies that want the group of this name with another value in some field.
    fn disagreeing(&self, wanted: &WantedGroup) -> Vec<&Name> {
        let contradicts = |other: &WantedGroup| {
            let differs = |(key, value)| {
                other
                    .spec
                    .get(key)
                    .is_some_and(|theirs| !equivalence::same(value, theirs))
            };
            other.name == wanted.name && wanted.spec.iter().any(differs)
        };
        self.stated
            .iter()
            .filter(|(_, other)| contradicts(other))
            .map(|(policy, _)| *policy)
            .collect()
    }

    /// The policy that creates the group. A second group would stop OLM in the whole namespace, so
    /// there is only one.
    fn creator(&self) -> Option<&Name> {
        self.stated
            .iter()
            .rev()
            .max_by_key(|(_, group)| group.spec.len())
            .map(|(policy, _)| *policy)
    }
}

pub(super) fn is_named_right(case: &Case, group: &OperatorGroup) -> bool {
    match &case.intent.group {
        Some(wanted) => wanted.name == group.meta.name,
        None => group.meta.generate_name.strip_suffix('-') == Some(case.namespace),
    }
}

pub(super) fn wanted_name(case: &Case) -> Name {
    case.here(
        case.intent
            .group
            .as_ref()
            .map_or("-", |wanted| &wanted.name),
    )
}

/// Reports two groups or more, under which OLM does nothing and says nothing.
pub(super) fn too_many(groups: &[OperatorGroup], out: &mut Assessment) {
    let names = list(groups.iter().map(|group| &group.meta.name));
    let message = format!(
        "the namespace has several OperatorGroups ({names}), so OLM installs nothing there"
    );
    out.find(
        GROUP,
        false,
        "TooManyOperatorGroups",
        format!("{message}; delete all but one"),
    );
    for group in groups {
        out.relate(group, false, "one of several");
    }
}

pub(super) fn assess(case: &Case, groups: &Groups, out: &mut Assessment) {
    const KIND: Kind = Kind::OperatorGroup;
    let wanted = case.intent.group.as_ref();
    let disagreeing = match wanted {
        Some(wanted) if case.subject.reading.enforced => groups.disagreeing(wanted),
        _ => Vec::new(),
    };
    let live = case.inventory.groups.in_namespace(case.namespace);
    match (live, wanted) {
        ([_, _, ..], _) => too_many(live, out),
        _ if !disagreeing.is_empty() => {
            let others = list(disagreeing);
            let message = format!(
                "spec.operatorGroup contradicts that of {others}, so neither is applied; make \
                 them agree"
            );
            out.find_of(KIND, false, ObjectState::Mismatch, message);
            match live.first() {
                Some(group) => out.relate(group, false, "wanted differently by another policy"),
                None => out.relate_absent(
                    KIND,
                    wanted_name(case),
                    false,
                    "wanted differently by another policy",
                ),
            }
        }
        ([], _) => {
            out.find_of(
                KIND,
                false,
                ObjectState::Missing,
                "the namespace has no OperatorGroup, so OLM installs nothing there",
            );
            out.relate_absent(KIND, wanted_name(case), false, "not found");
            if groups
                .creator()
                .is_none_or(|creator| *creator == case.subject.reading.name)
            {
                out.want(create(case));
            }
        }
        ([group], None) => {
            if is_named_right(case, group) {
                out.find_of(
                    KIND,
                    true,
                    ObjectState::Matches,
                    "the OperatorGroup is as the policy wants it",
                );
            } else {
                out.find(
                    GROUP,
                    true,
                    "PreexistingOperatorGroupFound",
                    "the policy states no OperatorGroup and uses the existing one",
                );
            }
            out.relate(group, true, "found as expected");
        }
        ([group], Some(wanted)) if wanted.name != group.meta.name => {
            let (is, should) = (&group.meta.name, &wanted.name);
            let message = format!(
                "the namespace has the OperatorGroup {is}, not {should}; delete it, or name it in \
                 the policy"
            );
            out.find_of(KIND, false, ObjectState::Mismatch, message);
            out.relate(group, false, "not the one that the policy names");
            out.relate_absent(KIND, wanted_name(case), false, "not found");
        }
        ([group], Some(wanted)) => compare(group, wanted, out),
    }
}

fn compare(group: &OperatorGroup, wanted: &WantedGroup, out: &mut Assessment) {
    let changes: Map<_, _> = (wanted.spec.iter())
        .map(|(key, stated)| (key, stated, group.spec.get(key).unwrap_or(&Value::Null)))
        .filter(|(_, stated, live)| !equivalence::same(stated, live))
        .map(|(key, stated, live)| (key.clone(), replacing(live, stated)))
        .collect();
    if changes.is_empty() {
        out.find_of(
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
    out.find_of(Kind::OperatorGroup, false, ObjectState::Mismatch, message);
    out.relate(group, false, "differs from the policy");
    out.want(Write::patch(group, json!({"spec": changes})));
}

fn create(case: &Case) -> Write {
    let namespace = case.namespace;
    match &case.intent.group {
        Some(wanted) => Write::create(
            Kind::OperatorGroup,
            wanted_name(case),
            json!({"spec": wanted.spec}),
        ),
        // The name is fixed, so that a retry after a lost reply cannot make a second group.
        None => Write::create(
            Kind::OperatorGroup,
            case.here(&format!("{namespace}-{}", &digest([namespace])[..5])),
            json!({"metadata": {"generateName": format!("{namespace}-")}, "spec": {}}),
        ),
    }
}
